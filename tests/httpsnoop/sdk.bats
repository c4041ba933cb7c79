#!/usr/bin/env bats
# httpsnoop on the probes of <probekit/http.h>.

load ../lib/httpsnoop

setup() {
	require_tracing
	start_target "$FIXTURES/http/sdk"
}

trace() {
	start_tool httpsnoop -p "$TARGET" --json "$@"
}

# serve COMMAND COUNT
serve() {
	tell target "$1 $2"
	await_line target.out '^port'
	fetch "http://127.0.0.1:$(said target port)/users/ann?[1-$2]"
	await_line target.out '^done'
}

@test "the end probe alone gives both roles, routes, peers, sizes and aborts" {
	trace --source usdt
	ask_target 'mixed 53'
	stop_tool
	assert_json 'of("request") | tally([.role, .method, .url, .route, .status, .outcome, .peer,
		.request_bytes, .response_bytes] | map(tostring) | join(" "))' '{
		"server GET /users/ann?q=1 /users/:name 200 complete 192.0.2.1:8080 83 1009": 53,
		"client POST /orders/17 /orders/:id null aborted null null null": 53}'
	assert_json "of(\"request\") | map(.latency_ns) | min >= 1e6 and add <= $REPLY"
	assert_nothing_lost
}

@test "-l adds the begin probe, -s leaves out the client, and --route comes first" {
	trace -l -s --route '/users/{who}'
	ask_target 'mixed 7'
	stop_tool
	assert_json '.[:-1] | tally("\(.type) \(.role) \(.route)")' \
		'{"request_start server /users/{who}": 7, "request server /users/{who}": 7}'
}

@test "nothing is taken from beyond the size that the details give" {
	trace
	for size in 0 16 24 40 48 56 200; do ask_target "sized $size"; done
	stop_tool
	assert_requests '.route, .peer, .request_bytes, .response_bytes' '[
		["/users/ann", null, null, null], ["/users/ann", null, null, null],
		["/users/:name", null, null, null], ["/users/:name", "[::1]:1", null, null],
		["/users/:name", "[::1]:1", 5, null], ["/users/:name", "[::1]:1", 5, 7],
		["/users/:name", "[::1]:1", 5, 7]]'
}

@test "a peer that --strsize cuts is unknown, and the route of a cut path is marked" {
	trace -s --strsize 8 --hist --slower 0
	ask_target 'mixed 1'
	stop_tool
	assert_requests '.peer, .route, .truncated' '[[null, "/users/a", ["url", "route"]]]'
	assert_json 'of("histogram") | map([.key.route, .truncated])' '[["/users/a", ["key"]]]'

	trace -s --strsize 11
	ask_target 'mixed 1'
	stop_tool
	assert_requests '.url, .route, .truncated' '[["/users/ann?", "/users/ann", ["url"]]]'
}

@test "a request whose probe fires after its response is reported once" {
	trace
	serve serve 5
	ask_target end
	stop_tool
	assert_json 'of("request") | length' 5
	assert_json 'of("request")[-1] | [.source, .route]' '["usdt", "/users/:name"]'
	assert_nothing_lost
}

@test "so is one whose probe fires after the socket's account was printed" {
	trace
	serve serve 1
	await_line tool.out '"type":"request"'
	ask_target end
	ask_target 'mixed 1'
	stop_tool
	assert_requests '.source, .role' '[["socket", "server"], ["usdt", "server"], ["usdt", "client"]]'
}

@test "a program that has the probes and does not fire them is read from its sockets" {
	trace -l
	serve unannounced 5
	end_target
	collect_tool
	assert_json '.[:-1] | tally("\(.type) \(.source)")' \
		'{"request_start socket": 5, "request socket": 5}'
}

only_first_is_announced() {
	trace
	serve first 11
	stop_after 11
	assert_json 'of("request") | tally("\(.source) \(.route)")' \
		'{"usdt /users/:name": 1, "socket /users/ann": 10}'
	assert_json 'of("request") | map(.url) | unique | length' 11
	assert_json 'of("request") | all(.queue_ns > 0 and .queue_ns < .latency_ns)'
	assert_nothing_lost
}

@test "one announced request hides none of the others, and has its socket's arrival" {
	only_first_is_announced
}

@test "so too if the program announces another path" {
	ask_target rewrite
	only_first_is_announced
}

@test "an end probe without a begin probe is matched with its socket's request too" {
	trace
	serve end_only 7
	stop_after 7
	assert_json 'of("request") | tally(.source)' '{"usdt": 7}'
}

@test "requests that have only begun are open, and aborted when their process dies" {
	trace --slower 500ms
	ask_target 'hang 7'
	await_line tool.out open_request 7
	kill -9 "$TARGET"
	collect_tool
	assert_json '.[:-1] | tally("\(.type) \(.url) \(.outcome)")' \
		'{"open_request /users/ann?q=1 null": 7, "request /users/ann?q=1 aborted": 7}'
	assert_nothing_lost
}
