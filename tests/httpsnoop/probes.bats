#!/usr/bin/env bats
# httpsnoop on the probes of tide and of old Node builds.

load ../lib/httpsnoop

setup() {
	require_tracing
}

trace() {
	start_target "$FIXTURES/http/$1"
	start_tool httpsnoop -p "$TARGET" --json "${@:2}"
}

@test "tide's requests pair by id, across threads and the id's wrap" {
	trace tide
	ask_target 'overlap 53'
	stop_tool
	assert_json 'of("request") | tally("\(.role) \(.source) \(.method) \(.route) \(.status)")' \
		'{"server usdt GET /route1 200": 53, "server usdt POST /user/:id 201": 53}'
	assert_json 'of("request") | map(.latency_ns) | [range(0; 106; 2) as $i | .[$i + 1] - .[$i]]
		| min >= 2e6'
	assert_json "of(\"request\") | map(select(.method == \"POST\").latency_ns) | add <= $REPLY"
	assert_json 'of("request") | map([.peer, .ttfb_ns, .request_bytes, .tls]) | unique' \
		'[[null, null, null, null]]'
	refute_output --partial secret
	assert_nothing_lost
}

@test "equal ids in two processes do not mix, and a start with no end is open" {
	start_ready other "$FIXTURES/http/tide"
	trace tide -p "${PID[other]}" --hist --slower 1h
	ask other 'cancel 7'
	ask_target 'overlap 11'
	stop_tool
	assert_json 'of("histogram") | map([.key.route, .count])' '[["/route1", 11], ["/user/:id", 11]]'
	assert_json '[(of("open_request") | tally(.url)), summary.open, summary.unpaired]' '[{"/cancelled": 7}, 7, 0]'
}

@test "cancelled requests are evicted" {
	trace tide --buffer-size 16M
	ask_target 'cancel 33000'
	stop_tool
	assert_json 'summary | [.evicted, .open, .unpaired, .lost]' '[232, 32768, 0, 0]'
}

served_once_from() {
	trace tide --source "$1"
	tell target 'serve 5'
	await_line target.out '^port'
	fetch "http://127.0.0.1:$(said target port)/served?[1-5]"
	end_target
	collect_tool
	assert_json 'of("request") | tally("\(.source) \(.route) \(.status)")' "{\"$2 /served 204\": 5}"
	assert_nothing_lost
}

@test "a request that both sources see is reported once" {
	served_once_from auto usdt
	served_once_from usdt usdt
	served_once_from socket socket
}

@test "old Node: a server's responses answer each connection's requests in order" {
	trace old_node
	ask_target 'abandon 1'
	ask_target 'server 31'
	stop_tool
	assert_json 'of("request") | tally("\(.peer) \(.method) \(.url) \(.status) \(.outcome)")' '{
		"127.0.0.1:50001 GET /abandoned null aborted": 1,
		"127.0.0.1:50001 GET /a?q=1 null complete": 31,
		"127.0.0.1:50001 PUT /b null complete": 31,
		"[::1]:50002 POST /c null complete": 31}'
	assert_json 'of("request")[1:4] | map(.url)' '["/c", "/a?q=1", "/b"]'
	assert_json 'of("request") | map(select(.url == "/b").latency_ns) | min >= 2e6'
	assert_nothing_lost
}

@test "old Node: an address that --strsize cuts is unknown" {
	trace old_node --strsize 7 --connections --source usdt
	ask_target 'server 1'
	ask_target 'visit 1'
	stop_tool
	assert_json '.[:-1] | map(.peer) | unique' '[null, "[::1]:50002"]'
}

@test "old Node: a client's overlapping requests have no latency rather than a wrong one" {
	trace old_node -c
	ask_target 'server 1'
	ask_target 'client 2'
	ask_target 'client 1'
	stop_tool
	assert_requests '.role, .url, .peer, .latency_ns > 0' '[["client", "/together", null, false],
		["client", "/together", null, false], ["client", "/alone", null, true]]'
	assert_stderr_matches 'cannot tell overlapping requests apart'
}

@test "--source usdt needs probes" {
	start_node
	assert_error 1 'no HTTP probes' httpsnoop -p "$NODE" --source usdt
}
