#!/usr/bin/env bats
# Latency from the moment a request reaches the server's socket, against the clients' own clocks.
# The sleeps here are the waits that are being measured.
# bats file_tags=alone

# shellcheck disable=SC2030,SC2031 # Each test sets its own PORT and SERVER.

load ../lib/httpsnoop

QUEUE=$HTTP/queue

setup() {
	require_tracing
}

# time_requests OPTION... ADDRESS DELAY_MS:URL...: sets $CLOCKS, the clients' total for each URL.
time_requests() {
	CLOCKS=$("$PYTHON" "$QUEUE/timed.py" "$@")
}

# assert_agrees COUNT: stops the tool. For each URL, the sum of its latencies is the clients' within 5%.
assert_agrees() {
	stop_after "$1"
	assert_json 'of("request") | length' "$1"
	# shellcheck disable=SC2016
	assert_json '[of("request") | group_by(.url)[] | select($clocks[.[0].url] > 5e7)
		| {url: .[0].url, ratio: ((map(.latency_ns) | add) / $clocks[.[0].url])}
		| select(.ratio < 0.95 or .ratio > 1.05)]' '[]' --argjson clocks "$CLOCKS"
	assert_json 'of("request") | all(.queue_ns != null and .queue_ns <= .latency_ns)'
	assert_nothing_lost
}

assert_mostly_queued() {
	assert_json "of(\"request\") | map(select(.url == \"$1\")) | length > 0 and all(.queue_ns > 0.8 * .latency_ns)"
}

# blocked_loop ADDRESS OPTION...
blocked_loop() {
	start_server node node "$QUEUE/busy.js" http "$1"
	start_tool httpsnoop -p "$SERVER" --json
	time_requests --rounds 2 "${@:2}" "$PORT" 0:/spin/400 80:/fast
	assert_agrees 4
	assert_mostly_queued /fast
}

@test "Node with a blocked loop: the wait before accept counts" {
	with_each_hook blocked_loop 0
}

@test "Node with a blocked loop: a kept connection's wait counts, and its idling does not" {
	with_each_hook blocked_loop 0 --idle 0.3
}

@test "the same on a unix socket" {
	require_kernel_type btf_trace_sk_data_ready
	blocked_loop "$BATS_TEST_TMPDIR/new.sock"
	blocked_loop "$BATS_TEST_TMPDIR/kept.sock" --idle 0.3
}

blocked_http2() {
	start_server node node "$QUEUE/busy.js" http2 "$1"
	start_tool httpsnoop -p "$SERVER" --json
	CLOCKS=$(node "$QUEUE/busy.js" ask "$PORT" 0:/spin/800 100:/a 200:/b 300:/c 400:/d)
	assert_agrees 6
	assert_mostly_queued /c
}

@test "HTTP/2: requests that are read together each have their own arrival" {
	with_each_hook blocked_http2 0
	require_kernel_type btf_trace_sk_data_ready
	blocked_http2 "$BATS_TEST_TMPDIR/h2.sock"
}

# Seven clients at once, and one more behind them.
saturate() {
	start_tool httpsnoop -p "$SERVER" --json
	time_requests "$PORT" 0:/sleep/120{,,,,,,} 60:/health
	assert_agrees 8
}

@test "saturated gunicorn sync workers" {
	PORT=$(free_port)
	start gunicorn env PYTHONDONTWRITEBYTECODE=1 gunicorn --chdir "$QUEUE" -w 2 -b "127.0.0.1:$PORT" app
	SERVER=${PID[gunicorn]}
	await_port "$PORT"
	time_requests "$PORT" 0:/sleep/200 0:/sleep/200
	saturate
	assert_mostly_queued /health
}

@test "saturated puma" {
	PORT=$(free_port)
	start puma puma -t 2:2 -b "tcp://127.0.0.1:$PORT" "$QUEUE/app.ru"
	SERVER=${PID[puma]}
	await_line puma.out 'Ctrl-C'
	saturate
}

@test "a full Java pool" {
	start_server java java "$QUEUE/Pool.java"
	time_requests "$PORT" 0:/warm
	saturate
}

stalled_nginx() {
	local workers

	start_nginx "$1"
	mapfile -t workers < <(pgrep -P "$NGINX")
	start_tool httpsnoop -p "$NGINX" --json
	kill -STOP "${workers[@]}"
	start resume sh -c 'sleep 0.9; kill -CONT "$@"' - "${workers[@]}"
	time_requests "${URL##*:}" 0:/a 50:/b 100:/c
	assert_agrees 3
}

@test "stalled nginx, also with deferred accepts" {
	with_each_hook stalled_nginx ''
	with_each_hook stalled_nginx deferred
}

@test "MPTCP" {
	require_kernel_type bytes_consumed
	[[ $(</proc/sys/net/mptcp/enabled) == 1 ]] || skip "the kernel has no MPTCP"
	start_server server "$PYTHON" "$QUEUE/manual.py" mptcp 5
	start_tool httpsnoop -p "$SERVER" --json
	start client "$PYTHON" "$QUEUE/timed.py" --mptcp "$PORT" 0:/late
	ask server accept
	sleep 0.5
	ask server 'read 0'
	ask server answer
	collect client
	CLOCKS=$output
	assert_agrees 1
	assert_mostly_queued /late
}

@test "a request that arrived before the run is timed from its arrival too" {
	start_server server "$PYTHON" "$QUEUE/manual.py" tcp 5
	start client "$PYTHON" "$QUEUE/timed.py" "$PORT" 0:/early
	ask server accept
	sleep 0.5
	start_tool httpsnoop -p "$SERVER" --json
	ask server 'read 0'
	ask server answer
	collect client
	CLOCKS=$output
	stop_after 1
	# shellcheck disable=SC2016
	assert_json 'of("request")[0] | .queue_ns / $clocks["/early"] | . > 0.9 and . < 1.05' true --argjson clocks "$CLOCKS"
}

blocking_upload() {
	start_server server "$PYTHON" "$QUEUE/manual.py" "$1" 5
	start_ready client "$PYTHON" "$QUEUE/upload.py" "$PORT" 30000000
	start_tool httpsnoop -p "${PID[client]}" --json
	tell client go
	ask server accept
	sleep 0.7
	ask server "read $(said client ready)"
	ask server answer
	await_line client.out '^done'
	stop_after 1
	assert_json "of(\"request\")[0].latency_ns / $(said client 'done') | . > 0.95 and . < 1.05"
}

@test "a client's latency starts when its blocking send begins" {
	with_each_hook blocking_upload tcp
	require_kernel_type btf_trace_sk_data_ready
	blocking_upload "$BATS_TEST_TMPDIR/upload.sock"
}

large_uploads() {
	trace_node --json
	head -c 300000 /dev/zero >"$BATS_TEST_TMPDIR/body"
	for _ in {1..6}; do fetch -H Expect: --data-binary "@$BATS_TEST_TMPDIR/body" "$URL/[1-6]"; done
	stop_after 36
	assert_json 'of("request") | tally(.queue_ns != null)' '{"true": 36}'
}

@test "a large upload keeps its arrival, though more of it comes during the first read" {
	with_each_hook large_uploads
}

@test "where arrival cannot be known, the queue is null and the run says so" {
	start_node
	PROBEKIT_DISABLE=arrival_times start_tool httpsnoop -p "$NODE" --json
	fetch "$URL/a" "$URL/b"
	stop_after 2
	assert_requests '.queue_ns, .latency_ns > 0' '[[null, true], [null, true]]'
	assert_stderr_matches '\b2 request'
}
