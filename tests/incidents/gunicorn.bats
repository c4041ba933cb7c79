#!/usr/bin/env bats
# bats file_tags=alone
# --why on Flask under gunicorn, with a process (sync) or a thread (gthread) for each request.

load ../lib/threaded

setup() {
	require_tracing
}

# limit_cpu MICROSECONDS: gives $TARGET and its children that much in each 20 ms.
limit_cpu() {
	local root pid

	root=$(findmnt -n -t cgroup -O rw,cpu -o TARGET | head -n 1)
	[[ $root ]] || root=$(findmnt -n -t cgroup2 -O rw -o TARGET | head -n 1)
	[[ $root ]] || skip "no writable cgroup is mounted"
	CGROUP=$(mktemp -d "$root/probekit-XXXXXXXX")
	if [[ -e $CGROUP/cpu.max ]]; then
		echo "$1 20000" >"$CGROUP/cpu.max"
	elif [[ -e $CGROUP/cpu.cfs_quota_us ]]; then
		echo 20000 >"$CGROUP/cpu.cfs_period_us"
		echo "$1" >"$CGROUP/cpu.cfs_quota_us"
	else
		skip "cgroups have no CPU controller"
	fi
	for pid in $(pgrep -g "$TARGET"); do echo "$pid" >"$CGROUP/cgroup.procs"; done
}

lock_table() {
	start locker psql -X
	tell locker 'BEGIN; LOCK TABLE items;'
	await_line locker.out 'LOCK TABLE'
}

has_waiting_query() {
	[[ $(sql 'SELECT 1 FROM pg_locks WHERE NOT granted') ]]
}

@test "sync: a healthy service" {
	start_flask --workers 2
	assert_healthy 1
}

@test "gthread: a healthy service" {
	start_flask --threads 4
	assert_healthy 2
}

@test "sync: N+1 queries" {
	start_postgres_with_items
	start_flask
	drive /orders/1,1,1
	stage /orders/1,1,11
	assert_exact /orders/1 call load_items N+1
	assert_cause_has '.call | [.protocol, .statement, .per_operation]' \
		'["postgres", "SELECT n FROM items, pg_sleep(?) WHERE n = ?", 23]'
}

@test "gthread: a table lock" {
	start_postgres_with_items
	start_flask --threads 2
	drive /stock,2,5
	stage /restock,1,11 /stock,1,11,10
	assert_exact /stock call count_stock 'table lock'
	assert_cause_has .call.statement '"SELECT count(*) FROM items"'
}

@test "gthread: saturated threads" {
	start_flask --threads 2
	stage /report,4,7 /health,1,5,20
	assert_exact /health queue build_report 'slow report'
	assert_cause_has .behind.route '"/report"'
}

@test "sync: a slow regex" {
	start_flask
	stage /search,1,11
	assert_exact /search cpu match_name regex
}

@test "sync: garbage collection" {
	start_flask
	drive /import,1,1
	stage /import,1,11
	assert_exact /import gc import_rows GC
}

@test "gthread: a contended mutex" {
	start_flask --threads 5
	stage /ledger,5,11
	assert_exact /ledger lock update_ledger mutex
}

@test "gthread: the GIL" {
	start_flask --threads 2
	stage /crunch,1,1 /render,1,7
	assert_exact /render lock compute
	assert_cause_has .behind.route '"/crunch"'
}

@test "gthread: retries with sleeps" {
	start_flask --threads 4
	stage /charge,3,7
	assert_exact /charge sleep charge retry
}

@test "sync: fsync" {
	[[ $(stat -f -c %T "$BATS_TEST_TMPDIR") != tmpfs ]] || skip "the test's directory is on no disk"
	start_flask
	stage /audit,1,17
	assert_exact /audit disk write_audit fsync
}

@test "sync: a CPU quota" {
	start_flask
	limit_cpu 4000
	stage /resize,1,11
	assert_exact /resize runqueue compute
}

@test "gthread: a slow downstream service" {
	start_downstream
	start_flask --threads 4
	stage /quote,2,7
	assert_exact /quote call fetch_quote downstream
	assert_cause_has '.call | [.route, .per_operation]' '["/report", 1]'
}

@test "sync: a slow downstream service, called from a pool of threads" {
	start_downstream
	start_flask
	stage /quotes,1,7
	assert_cause /quotes /quotes call fetch_quote
	assert_cause_has '[.call.route, .attribution]' '["/report", "inferred"]'
}

@test "sync: a slow client" {
	start_flask
	stage /upload,1,11,0,50
	assert_exact /upload peer receive_upload 'slow client'
}

@test "gthread: N+1 queries, with TLS on both sides" {
	make_certificate
	start_postgres_with_items
	export TLS=1 PGSSLMODE=require
	start_flask --threads 2 --certfile "$PEM"
	drive /orders/1,2,2
	stage /orders/1,2,11
	assert_json 'of("request") | all(.tls)'
	assert_exact /orders/1 call load_items N+1
	assert_cause_has '.call | [.protocol, .per_operation]' '["postgres", 23]'
}

@test "sync: two causes at once" {
	start_flask
	stage /checkout/0,1,7
	assert_exact /checkout/0 sleep back_off
	stage /checkout/1,1,7
	assert_cause /checkout/1 /checkout/:id cpu sign 1
}

@test "sync: open in a lock, and in the accept queue behind that" {
	start_flask
	start_tool httpsnoop -p "$TARGET" --why --json
	hang /deadlock
	await_open 1
	hang /health
	await_open 2
	stop_tool
	assert_stuck '"/deadlock"' lock deadlock 'never released' exact
	assert_stuck null queue deadlock 'never released' inferred
	assert_json 'of("open_request") | map(.behind.route // empty) | unique' '["/deadlock"]'
}

@test "gthread: open in a query" {
	start_postgres_with_items
	start_flask --threads 2
	lock_table
	start_tool httpsnoop -p "$TARGET" --why --json
	hang /stock
	await_open 1
	stop_tool
	assert_stuck '"/stock"' call count_stock 'table lock' exact
	assert_json 'of("open_request")[-1].call.statement' '"SELECT count(*) FROM items"'
}

@test "gthread: in a query since before the run" {
	start_postgres_with_items
	start_flask --threads 4
	lock_table
	hang /stock
	await has_waiting_query
	start_tool httpsnoop -p "$TARGET" --why --json
	await_open 1
	stop_tool
	assert_stuck null call count_stock 'table lock' inferred
}

@test "gthread: N+1 queries, in a run that begins under load" {
	start_postgres_with_items
	start_flask --threads 4
	start earlier "$PYTHON" "$WHY_FIXTURES/load.py" "$PORT" /orders/2,3,1000,1
	drive /orders/1,1,3
	stage /orders/1,1,11
	# Those without a route were under way as the run began, and may be inferred.
	assert_json 'of("request") | map(select(.route).attribution // empty) | unique' '["exact"]'
	assert_json 'of("cause")[0] | [.part, .function, .call.per_operation]' '["call", "load_items", 23]'
}

@test "gthread: requests that are under way as the run begins take no longer than others" {
	start_flask --threads 4
	start earlier "$PYTHON" "$WHY_FIXTURES/load.py" "$PORT" /charge,3,1000
	drive /charge,1,3
	stage /charge,1,3
	assert_json 'of("request") | group_by(.url != null) | map(map(.latency_ns) | max) |
		length == 2 and .[0] < 1.2 * .[1]'
}
