#!/usr/bin/env bats
# httpsnoop --why with each of the other options of output, on a server with a known schedule.
# shellcheck disable=SC2016,SC2154 # The variables are jq's, or from the helpers.

load ../lib/helpers
load ../lib/schedule

ORDERS='of("request") | map(select(.role == "server" and .route == "/orders/:id"))'

@test "rows, --timeline, --metrics and -i agree on the parts, beside -g and --stack" {
	start_target "$FIXTURES/why/schedule"
	start_tool httpsnoop -p "$TARGET" --why --json --slower 0 -i 200ms -g --stack \
		--timeline why.json --metrics why.prom
	ask_target 'orders 5'
	stop_tool
	assert_nothing_lost
	assert_schedule "$ORDERS"
	assert_json "$ORDERS"' | map(.parts_ns.queue == .queue_ns and .queue_ns >= 19e6)' '[true, true, true, true, true]'
	assert_nested_parts why.json 'GET /orders/:id' "$ORDERS"
	assert_part_metrics why.prom probekit_http_request_part_seconds_total 'role="server"' "$ORDERS"
	assert_json 'of("request") | map(select(.role == "client") | [has("parts_ns"), any(.stack[]; . == "run_client")]) | unique' \
		'[[true, true]]'

	# Each report has the causes of its own requests, and all of their time.
	assert_json 'map(select(.key.role == "server")) | group_by(.time) |
		[length > 1, all((of("cause") | map(.total_ns) | add) - of("histogram")[0].sum | fabs < 100)]' '[true, true]'
	assert_json 'of("histogram") | map(select(.key.role == "server").count) | add' 5
	assert_json 'of("cause") | map(select(.key.role == "server" and .call.statement == $lookup) |
		.call.per_operation * .operations) | add | round' 10 --arg lookup "$LOOKUP"
}

@test "text has each slow request's parts, --hist adds histograms, and a target may exit" {
	start_target "$FIXTURES/why/schedule"
	start_tool httpsnoop -p "$TARGET" -s --why --slower 100ms --hist
	ask_target 'orders 3'
	hang_up target
	collect_tool
	assert_equal "$(grep -cE '^ {8}queue [0-9.]+m?s, cpu [0-9.]+m?s, .*call [0-9.]+m?s, .*sleep [0-9.]+m?s$' <<<"$output")" 3
	assert_line --regexp '^GET /orders/:id   3 requests, p50 '
	assert_line --regexp '^ +[0-9]+%  call     postgres 127\.0\.0\.1:[0-9]+, 2 times a request: SELECT \* FROM items'
	assert_line --regexp '^ +in query \(schedule\.c:[0-9]+\)$'
	assert_line '@us[GET, /orders/:id]:'
}

@test "hostile routes, statements and function names stay text, within 100 columns" {
	start_hostile_schedule
	start_tool httpsnoop -p "$TARGET" -s --why --slower 0
	ask_target 'orders 1' # so that the connection is known to be PostgreSQL's
	ask_target 'hostile 3'
	stop_tool
	assert_plain_text '^( |GET)'
	assert_line --regexp '^GET /\\xff\\xc2\\x9b"<&>[0-9]+…   3 requests'
	assert_line --regexp '^ {8} *[0-9]+%  call .*: SELECT "\\x1b\[31m\\x07\\xff.*…$'
	assert_line --regexp '^ {23}in evil\\x1b\[31m\\x07.*…$'
	assert_line --regexp '^ {17}in evil\\x1b\[31m\\x07.*…$'
}
