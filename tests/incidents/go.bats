# bats file_tags=alone
# --why on Go's net/http with lib/pq. Most incidents have 20 requests at once.

load ../lib/helpers
load ../lib/incident
load ../lib/postgres
load ../lib/go_shop

setup_file() {
	build_shop
}

setup() {
	require_tracing
	cd "$BATS_TEST_TMPDIR" || return
}

# PostgreSQL waits for its clients before it stops.
teardown() {
	[[ ! ${TARGET:-} ]] || end_group "$TARGET"
	clean_up
}

# The pools connect before the run.
start_shop_with_database() {
	start_tcp_postgres
	PGHOST=127.0.0.1 start_shop "$@"
	drive /items,20,1 /pool,2,1
}

@test "go: N+1 queries" {
	start_shop_with_database
	stage /items,20,5
	assert_planted /items call loadItems n+1
	assert_cause_has '[.call.protocol, .call.statement, (.call.per_operation | round), .attribution]' \
		'["postgres", "SELECT pg_sleep(?) WHERE ? >= ?", 23, "exact"]'
}

@test "go: N+1 queries, in requests over TLS" {
	make_certificate
	TLS=1 start_shop_with_database shop.pem
	TLS=1 stage /items,5,20
	assert_planted /items call loadItems n+1
}

@test "go: N+1 queries and a slow regex, in requests that share an HTTP/2 connection" {
	make_certificate
	TLS=1 start_shop_with_database shop.pem
	use_http2
	stage /items,20,5
	assert_planted /items call loadItems n+1
	stage /validate,1,60 /retry,19,10
	assert_planted /validate cpu validate regex
}

@test "go: an exhausted database/sql pool" {
	start_shop_with_database
	stage /pool,20,8
	assert_planted /pool lock takeConnection pool
}

@test "go: a contended mutex" {
	start_shop
	stage /cache,20,10
	assert_planted /cache lock updateCache mutex
}

@test "go: a retry with sleep, and a timer in a select" {
	start_shop
	stage /retry,10,10 /backoff,10,10
	assert_planted /retry sleep retryPayment retry
	assert_planted /backoff sleep backOff 'back off'
}

@test "go: a slow regex" {
	start_shop
	stage /validate,1,60 /retry,19,10
	assert_planted /validate cpu validate regex
}

@test "go: fsync" {
	[[ $(stat -f -c %T .) != tmpfs ]] || skip "the test's directory is not on a disk"
	start_shop
	stage /save,1,20 /retry,19,10
	assert_planted /save disk saveOrder fsync
}

@test "go: a slow downstream service" {
	start_downstream
	start_shop
	stage /price,20,10
	assert_planted /price call fetchPrice downstream
	assert_cause_has '[.call.peer, .call.route, (.call.per_operation | round)]' \
		"[\"127.0.0.1:$DOWNSTREAM_PORT\", \"/retry\", 1]"
}

@test "go: a slow downstream service over HTTP/2" {
	make_certificate
	start_downstream shop.pem
	start_shop
	stage /price,20,15
	assert_planted /price call fetchPrice downstream
	assert_cause_has .call.route '"/retry"'
}

@test "go: downstream calls in goroutines that the handler waits for" {
	start_downstream
	start_shop
	stage /prices,10,10
	assert_planted /prices call fetchPrice downstream
	assert_cause_has .attribution '"inferred"'
}

@test "go: a slow client" {
	start_shop
	stage /upload,20,10,0,60
	assert_planted /upload peer readUpload upload
}

@test "go: a forced collection" {
	LARGE_HEAP=1 start_shop
	stage /collect,1,20 /retry,19,10
	assert_planted /collect gc collect gc
}

@test "go: too few Ps" {
	GOMAXPROCS=1 start_shop
	stage /crunch,5,8 /health,15,10,50
	assert_cause /crunch /crunch runqueue crunch
	assert_cause /health /health queue crunch
	assert_cause_has .behind.route '"/crunch"'
}

@test "go: two causes at once" {
	start_shop_with_database
	stage /checkout,20,10
	assert_planted /checkout sleep retryPayment retry
	ACCOUNT=$(jq '.[] |= (.planted_ns = .handled_ns - .planted_ns)' <<<"$ACCOUNT")
	assert_cause /checkout /checkout call checkOut 1
}
