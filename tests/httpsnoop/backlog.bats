#!/usr/bin/env bats
# Requests that were stuck before the run or that nobody has read, and connections that only idle.

# shellcheck disable=SC2153,SC2154 # The variables are from httpsnoop.bash.

load ../lib/httpsnoop

QUEUE=$HTTP/queue
REQUEST='send GET /a HTTP/1.1\r\nHost: x\r\n\r\n'

setup() {
	require_tracing
}

# open_at_end PID SECONDS: sets $output to a run's records.
open_at_end() {
	run -0 --separate-stderr httpsnoop -p "$1" --json -d "$2"
}

assert_open_count() {
	assert_json 'of("open_request") | map(.peer) | unique | length' "$1"
}

@test "a kept connection is open only while its last request is unanswered" {
	start_server server "$PYTHON" "$QUEUE/manual.py" tcp 5
	start_client "$PORT"
	ask server accept
	open_at_end "$SERVER" 0.1
	assert_open_count 0
	for _ in 1 2 3; do
		ask client "$REQUEST"
		ask server 'read 0'
		open_at_end "$SERVER" 0.1
		assert_open_count 1
		ask server answer
		ask client 'until hello\n'
		open_at_end "$SERVER" 0.1
		assert_open_count 0
	done
}

@test "gunicorn that was stuck before the run: those being served, and those behind them" {
	local socket=$BATS_TEST_TMPDIR/app.sock port

	port=$(free_port)
	for address in "$port" "$socket"; do
		start gunicorn env PYTHONDONTWRITEBYTECODE=1 gunicorn --chdir "$QUEUE" -w 2 -t 300 \
			--graceful-timeout 0 -b "$([[ $address == /* ]] && echo unix: || echo 127.0.0.1:)$address" app
		await_line gunicorn.err 'Booting worker' 2
		start clients "$PYTHON" "$QUEUE/timed.py" "$address" 0:/sleep/200000{,,,,,,}
		await_line gunicorn.err sleeping 2
		run -0 --separate-stderr httpsnoop -p "${PID[gunicorn]}" --top -d 1.5
		assert_line --regexp ' 7 open'
		assert_line --regexp "$address.* 5 "
		refute_regex "$stderr" 'no events|no requests'
	done
}

@test "idle connections are not open: HTTP/1 and HTTP/2, TCP and unix" {
	for mode in http http2; do
		for address in 0 "$BATS_TEST_TMPDIR/$mode.sock"; do
			start_server node node "$QUEUE/busy.js" $mode "$address"
			if [[ $mode == http ]]; then
				start_client "$PORT"
				get /a
			else
				start client node "$QUEUE/busy.js" ask "$PORT" 600000:/never
				await_line client.err connected
			fi
			open_at_end "$SERVER" 1.2
			assert_open_count 0
		done
	done
}

@test "a listener that is seen to speak another protocol has no open requests" {
	start_server server "$PYTHON" "$QUEUE/manual.py" tcp 5
	start_client "$PORT"
	ask server accept
	start_tool httpsnoop -p "$SERVER" --json
	for _ in 1 2; do
		ask client 'send *1\r\n$4\r\nPING\r\n and more than that'
		ask server 'read 0'
		ask server answer
	done
	ask client 'send *1\r\n$4\r\nPING\r\n and more than that'
	stop_tool
	assert_open_count 0
}

# stick_request tcp|PATH: one that the server has read before the run.
stick_request() {
	start_server server "$PYTHON" "$QUEUE/manual.py" "$1" 5
	start_client "$PORT"
	ask server accept
	ask client "$REQUEST"
	ask server 'read 0'
	start_tool httpsnoop -p "$SERVER" --json
	await_line tool.out open_request
}

answer_stuck_request() {
	stick_request "$1"
	ask server answer
	ask client 'until hello\n'
	ask client "$REQUEST"
	ask server 'read 0'
	ask server answer
	stop_tool
	assert_requests '.url, .status, .outcome' '[[null, 200, "complete"], ["/a", 200, "complete"]]'
}

@test "a request that was stuck before the run has a row when it is answered" {
	with_each_hook answer_stuck_request tcp
	assert_json 'of("request")[0].latency_ns >= of("open_request")[0].age_ns' true
	answer_stuck_request "$BATS_TEST_TMPDIR/server.sock"
}

@test "a request that was stuck before the run is aborted if its socket closes" {
	stick_request tcp
	ask server close
	stop_tool
	assert_requests '.url, .status, .outcome' '[[null, null, "aborted"]]'
}

@test "a listener that defers its accepts is not said to overflow" {
	start_server server "$PYTHON" "$QUEUE/manual.py" tcp 5
	ask server defer
	start_tool httpsnoop -p "$SERVER" --json
	start_client "$PORT"
	ask client "$REQUEST"
	ask server accept
	ask server 'read 0'
	ask server answer
	stop_after 1
	assert_json 'of("listener")' '[]'
}
