#!/usr/bin/env bats
# What dbsnoop does with queries in any protocol: its outputs, filters, open queries and stacks.

load ../lib/httpsnoop
load ../lib/mysql
load ../lib/postgres
load ../lib/redis

LOOKUP='SELECT * FROM items WHERE id = ?'
REPORT='SELECT sum(price) FROM orders'

setup() {
	require_tracing
	cd "$BATS_TEST_TMPDIR" || return
}

# trace OPTION...: fixtures/db/queries, which is both the client and the server.
trace() {
	start_target "$FIXTURES/db/queries"
	start_tool dbsnoop -p "$TARGET" "$@"
}

# run_commands COMMAND...: has the target run each, and then stops the tool.
run_commands() {
	local command

	for command; do ask_target "$command"; done
	stop_tool
}

@test "each query is a row in both roles, and HTTP is not" {
	trace --json
	run_commands 'items 101' 'http 7' 'refuse 3'
	assert_json 'of("query") | tally("\(.role) \(.protocol) \(.status) \(.rows) \(.tls) \(.outcome)")' '{
		"client postgres ok 3 false complete": 101, "client postgres 42P01 null false complete": 3,
		"server postgres ok 3 false complete": 101, "server postgres 42P01 null false complete": 3}'
	assert_json 'of("query")[0] | keys' '["comm", "latency_ns", "outcome", "peer", "pid", "protocol",
		"queue_ns", "role", "rows", "statement", "status", "tid", "time", "tls", "type"]'
	assert_json 'summary | [.events, .open]' '[208, null]'
	refute_output --partial 'id = 4711'
	assert_nothing_lost
}

@test "text has the documented columns, and --reveal the literals" {
	trace -c --reveal
	run_commands 'items 1'
	assert_line --index 0 --regexp '^TIME +PID ROLE +PEER +STATUS +LATENCY +ROWS PROTOCOL STATEMENT$'
	assert_line --index 1 --regexp " $TARGET client 127.0.0.1:[0-9]+ +ok .*s +3 postgres SELECT . FROM items WHERE id = 4711$"
	assert_equal "${#lines[@]}" 2
}

@test "-s, --protocol and --slower choose the rows" {
	trace --json -s --protocol redis,postgres --slower 200ms
	run_commands 'items 5' 'report 210'
	assert_json 'of("query") | map([.role, .statement])' "[[\"server\", \"$REPORT\"]]"
	assert_json summary.events 6
	trace --json --protocol mysql,redis
	run_commands 'items 5'
	assert_json 'map(.type)' '["summary"]'
}

@test "a server's latency includes the time that the query lay unread" {
	trace --json -s
	ask_target 'dawdle 50'
	stop_tool
	assert_json "of(\"query\") | map(50e6 <= .queue_ns and .queue_ns < .latency_ns and .latency_ns < $REPLY)" '[true]'
}

@test "so does that of the first query on a port that is opened during the run" {
	trace --json -s
	run_commands move
	assert_json 'of("query") | map(0 < .queue_ns and .queue_ns < .latency_ns)' '[true]'
}

@test "queries that got the answers to earlier ones are lost, with a warning" {
	start_target "$FIXTURES/db/queries"
	ask_target 'pipeline 1'
	start_tool dbsnoop -p "$TARGET" --json -c
	ask_target 'pipeline 2'
	ask_target 'release 3'
	run_commands 'items 1'
	assert_json 'of("query") | tally("\(.statement) \(.outcome) \(.status) \(.latency_ns != null)")' \
		"{\"LOCK TABLE orders lost null false\": 2, \"$LOOKUP complete ok true\": 1}"
	assert_json summary.unpaired 1
	assert_stderr_matches 'a client that pipelines was joined'
}

@test "so are those of a client that stays one answer behind" {
	start_target "$FIXTURES/db/queries"
	ask_target lead
	start_tool dbsnoop -p "$TARGET" --json -c
	run_commands 'lag 101'
	assert_json 'of("query") | tally(.outcome)' '{"lost": 101}'
}

@test "GSSAPI encryption gets a warning" {
	trace
	run_commands gssapi
	assert_stderr_matches 'encrypted by GSSAPI'
}

@test "--hist begins with the largest total time, which a flood of others does not displace" {
	trace --json -c --hist
	run_commands 'report 300' 'items 13' 'distinct 3001'
	assert_json 'of("histogram") | map(.sum) | . == (sort | reverse)'
	assert_json 'of("histogram") | map(select(.key.statement != "(other)"))[0] | [.key, .count]' \
		"[{\"role\": \"client\", \"protocol\": \"postgres\", \"statement\": \"$REPORT\"}, 1]"
	assert_json 'of("histogram") | [length, (map(.count) | add)]' '[1025, 3015]'
	assert_nothing_lost
}

@test "--top counts errors and open queries, and is ordered by total time" {
	trace --json -c --top -i 600
	run_commands 'items 13' 'report 300' 'refuse 1' hang
	assert_json 'of("statement") | map({(.statement): [.count, .errors, .open]}) | add' "{
		\"$REPORT\": [1, 0, 0], \"$LOOKUP\": [13, 0, 0], \"SELECT * FROM missing\": [1, 1, 0],
		\"LOCK TABLE orders\": [0, 0, 1]}"
	assert_json 'of("statement") | map(select(.count > 0).total_ns) | . == (sort | reverse) and .[0] >= 300e6'
	trace -c --top -i 600
	run_commands 'items 13'
	assert_line --regexp '  13 queries, .* 0 errors$'
	assert_line --regexp '^ +TOTAL +RATE ERRORS OPEN +OLDEST +P50 +P95 +P99 +MAX QUEUE% ROLE +PROTOCOL STATEMENT$'
}

@test "an unanswered query is shown as open, as is one that the server has not read" {
	trace --json
	ask_target hang
	await_line tool.out open_query 2
	ask_target release
	ask_target ignore
	await_line tool.out open_query 4
	stop_tool
	assert_json 'of("open_query") | map([.role, .statement]) | unique' "[[\"client\", \"LOCK TABLE orders\"],
		[\"client\", \"$LOOKUP\"], [\"server\", null], [\"server\", \"LOCK TABLE orders\"]]"
	assert_json 'of("open_query") | all(.age_ns >= 1e9)'
	assert_json 'summary | [.events, .open]' '[2, 2]'
	assert_nothing_lost
}

@test "a query whose connection closes is aborted" {
	trace --columns role,status,statement
	run_commands hang drop
	assert_line 'client aborted LOCK TABLE orders'
	assert_line 'server aborted LOCK TABLE orders'
}

@test "a request that waits at an HTTP server is no open query" {
	start_target "$FIXTURES/http/exchanges"
	start_tool dbsnoop -p "$TARGET" --json
	run_commands 'exchange 3' 'queue 3'
	assert_json 'map([.type, .open])' '[["summary", null]]'
}

@test "a connection that made no sense at first is picked up at a later turn, but not for ever" {
	trace --json
	run_commands 'mumble 5' 'items 7'
	assert_json 'of("query") | tally(.statement)' "{\"$LOOKUP\": 14}"
	trace --json
	run_commands 'mumble 17' 'items 7'
	assert_json 'map(.type)' '["summary"]'
}

@test "--metrics and --timeline" {
	local labels='role="client",protocol="postgres",statement'

	trace --metrics db.prom --timeline db.json
	run_commands 'items 13' 'refuse 3' hang
	refute_line --partial 127.0.0.1
	promtool check metrics <db.prom
	run cat db.prom
	assert_line "probekit_db_query_duration_seconds_count{$labels=\"$LOOKUP\"} 13"
	assert_line "probekit_db_queries_failed_total{reason=\"error\",$labels=\"SELECT * FROM missing\"} 3"
	assert_line "probekit_db_queries_open{$labels=\"LOCK TABLE orders\"} 1"
	assert_line --partial 'probekit_db_query_part_seconds_total{part="queue",role="server",'
	output=$(jq -c '.[]' db.json)
	assert_json 'map(select(.cat == "db" and .args.role == "client")) | tally("\(.name) \(.args.status)")' \
		"{\"$LOOKUP ok\": 13, \"SELECT * FROM missing 42P01\": 3}"
}

check_stacks() {
	trace --json --stack
	run_commands hang 'items 7' release
	assert_json 'of("query") | tally("\(.role) \(.statement) \(.stack // [] | map(select(test("^(hang|load_items|main)$"))))")' "{
		\"client $LOOKUP [\\\"load_items\\\",\\\"main\\\"]\": 7, \"server $LOOKUP []\": 7,
		\"client LOCK TABLE orders [\\\"hang\\\",\\\"main\\\"]\": 1, \"server LOCK TABLE orders []\": 1}"
}

@test "--stack is that of the query's own write, whatever the thread has written since" {
	with_each_hook check_stacks
}

@test "--stack has the line of a Python program, with and without TLS" {
	local script=$ROOT/tests/fixtures/db/shop.py items total

	items=$(grep -n '# the items' "$script") total=$(grep -n '# the total' "$script")
	make_certificate
	start_tls_postgres "$PEM"
	start_target "$PYTHON" "$script" "host=$PGHOST" 'host=127.0.0.1 sslmode=require'
	start_tool dbsnoop -p "$TARGET" --json --stack
	run_commands 'items 7'
	assert_json 'of("query") | tally("\(.tls) \(.statement[-5:]) \(.stack_locations[.stack | map(startswith("load_items ")) | index(true)].line)")' "{
		\"false  item ${items%%:*}\": 7, \"false total ${total%%:*}\": 1,
		\"true  item ${items%%:*}\": 7, \"true total ${total%%:*}\": 1}"
	assert_nothing_lost
	end_target
}

@test "TLS that begins in mid-connection has its peer and arrival, and gets no warning" {
	make_certificate
	start_tls_mysql "$PEM"
	start_tool dbsnoop -p "$MYSQL" --json
	mariadb --no-defaults --host=127.0.0.1 --port="$MYSQL_PORT" --ssl --batch --execute='SELECT 1'
	await_line tool.out '"query"'
	stop_tool
	assert_json 'of("query") | map([.tls, (.peer | startswith("127.0.0.1:")), 0 < .queue_ns, .queue_ns < .latency_ns])' \
		'[[true, true, true, true]]'
	assert_equal "$(grep -c '^dbsnoop:' <<<"${stderr?}")" 0
}

@test "--stack has the line of a Node program for each query of a burst" {
	local script=$ROOT/tests/fixtures/db/shop.js item

	item=$(grep -n '// the item' "$script")
	make_certificate
	start_tls_redis "$PEM"
	start_target node "$script" "$REDIS_TLS_PORT"
	start_tool dbsnoop -p "$TARGET" --json --stack
	run_commands 211
	assert_json 'of("query") | tally(.stack_locations[.stack | map(startswith("loadItem ")) | index(true)].line)' \
		"{\"${item%%:*}\": 211}"
	assert_nothing_lost
}

@test "httpsnoop --stack is the same for a client's requests" {
	start_target "$FIXTURES/http/exchanges"
	start_tool httpsnoop -p "$TARGET" --json --stack
	run_commands 'exchange 5' 'dawdle 1'
	assert_json 'of("request") | tally("\(.role) \(.stack // [] | map(select(. == "exchange" or . == "dawdle"))[0])")' \
		'{"client exchange": 5, "client dawdle": 1, "server null": 6}'
}

@test "options that cannot work are refused" {
	assert_error 2 "unknown protocol 'oracle'" dbsnoop -p $$ --protocol oracle
	assert_error 2 'prints only its table' dbsnoop -p $$ --top --hist
	assert_error 2 'counts printed queries' dbsnoop -p $$ --hist --max-events 1
	assert_error 2 'add --slower' dbsnoop -p $$ --hist --stack
	assert_error 2 'leave out -s' dbsnoop -p $$ -s --stack
	assert_error 2 url dbsnoop -p $$ --columns url
}
