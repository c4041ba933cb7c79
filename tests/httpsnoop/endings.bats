#!/usr/bin/env bats
# Requests that end badly or that pass the usual hooks by, and must still get a row.

# shellcheck disable=SC2153,SC2154 # The variables are from httpsnoop.bash.

load ../lib/httpsnoop

QUEUE=$HTTP/queue

setup() {
	require_tracing
}

kill_with_ten_open() {
	local target=(--unix-socket "$1" http://x/never)

	start_node "$1"
	[[ $1 == /* ]] || target=("$URL/never")
	start_tool httpsnoop -p "$NODE" --json
	for i in {1..10}; do start "curl$i" curl --noproxy '*' "${target[@]}"; done
	await_line node.out waiting 10
	kill -KILL "$NODE"
	collect_tool
	assert_json 'of("request") | tally(.outcome)' '{"aborted": 10}'
	assert_json 'of("request") | all(.latency_ns > 0)'
}

@test "kill -9 of a server aborts its open requests" {
	with_each_hook kill_with_ten_open 127.0.0.1
	kill_with_ten_open "$BATS_TEST_TMPDIR/node.sock"
}

@test "a command that times out has its row, each time" {
	start_node
	for _ in {1..5}; do
		run -28 --separate-stderr httpsnoop --json -- curl -s --noproxy '*' -m 0.3 "$URL/never"
		assert_requests '.outcome, .latency_ns > 2e8' '[["aborted", true]]'
	done
}

@test "a client that closes without an answer aborts its request then" {
	start_server server "$PYTHON" "$QUEUE/manual.py" tcp 5
	start_client "$PORT"
	start_tool httpsnoop -p "$CLIENT" --json
	ask client 'send GET /slow HTTP/1.1\r\n\r\n'
	ask client close
	stop_after 1
	assert_requests '.url, .outcome, .latency_ns > 0' '[["/slow", "aborted", true]]'
}

# answer_after close|shut OUTCOME
answer_after() {
	start_server server "$PYTHON" "$QUEUE/manual.py" tcp 5
	start_tool httpsnoop -p "$SERVER" --json
	start_client "$PORT"
	ask client 'send GET /slow HTTP/1.1\r\n\r\n'
	ask server accept
	ask server 'read 0'
	ask client "$1"
	ask server answer
	stop_after 1
	assert_requests '.url, .status, .outcome' "[[\"/slow\", 200, \"$2\"]]"
}

@test "a response is aborted if its client has given up, but not if it has only shut its side" {
	with_each_hook answer_after close aborted
	with_each_hook answer_after shut complete
}

give_up_on_unix() {
	rm -f "$BATS_TEST_TMPDIR/node.sock"
	start_node "$BATS_TEST_TMPDIR/node.sock"
	start_ready client "$PYTHON" "$HTTP/client.py"
	start_tool httpsnoop -p "$NODE" -p "${PID[client]}" --json -l
	for i in {1..20}; do
		ask client "connect $BATS_TEST_TMPDIR/node.sock"
		ask client 'send GET /never HTTP/1.1\r\nHost: x\r\n\r\n'
		await_line node.out waiting "$i"
		ask client close
	done
	stop_after 40
	assert_json 'of("request") | tally(.role + " " + .outcome)' '{"client aborted": 20, "server aborted": 20}'
	assert_json 'of("request_start") | length' 40
}

@test "a first request on a unix socket that its client gives up has a start and a row" {
	with_each_hook give_up_on_unix
}

@test "empty lines may come before a connection's first request" {
	trace_node --json
	start_client "$PORT"
	ask client 'send \r\nGET /together HTTP/1.1\r\nHost: x\r\n\r\n'
	ask client 'until hello\n'
	ask client "connect $PORT"
	ask client 'send \r\n'
	get /apart
	stop_after 2
	assert_requests .url '[["/together"], ["/apart"]]'
}

# start_haproxy MODE: in front of Node. Sets $URL.
start_haproxy() {
	local port

	start_node
	port=$(free_port)
	start haproxy env MODE="$1" FRONT="$port" BACK="$PORT" haproxy -db -f "$QUEUE/haproxy.cfg"
	await_port "$port"
	URL=http://127.0.0.1:$port
	start_tool httpsnoop -p "${PID[haproxy]}" --json
}

spliced_bodies() {
	start_haproxy http
	for size in 5 1000 20000 300000 1000000 2000000; do fetch "$URL/bytes/$size"; done
	stop_after 12
	assert_json 'of("request") | map(select(.latency_ns > 0)) | tally(.role + " " + .outcome)' \
		'{"client complete": 6, "server complete": 6}'
	refute_regex "$stderr" splice
}

@test "HAProxy that splices bodies has every request timed" {
	with_each_hook spliced_bodies
}

@test "HAProxy that splices whole connections gets a message that names splice" {
	start_haproxy tcp
	fetch "$URL/bytes/300000"
	await_line tool.err 'splice'
	stop_tool
}

@test "QUIC gets one warning, beside readable traffic" {
	start_node
	run -0 --separate-stderr httpsnoop --json -- "$PYTHON" -c '
import socket, sys, urllib.request
quic = socket.socket(type=socket.SOCK_DGRAM)
quic.bind(("127.0.0.1", 0))
for _ in range(3):
    quic.sendto(bytes([0xc0, 0, 0, 0, 1]).ljust(1200), quic.getsockname())
urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1]).read()' "$URL/a"
	assert_requests .url '[["/a"]]'
	assert_equal "$(grep -c 'HTTP/3' <<<"$stderr")" 1
}
