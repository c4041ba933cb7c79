#!/usr/bin/env bats
# Requests that have not ended, or whose ends cannot be known: in rows, --top and --metrics.

# shellcheck disable=SC2153,SC2154 # The variables are from httpsnoop.bash.

load ../lib/httpsnoop

NEVER='GET /never HTTP/1.1\r\nHost: x\r\n\r\n'

setup() {
	require_tracing
	start_node
	start_ready crowd "$PYTHON" "$HTTP/crowd.py" "$PORT"
}

trace() {
	start_tool httpsnoop -p "$NODE" "$@"
}

# hang COUNT: that many requests that Node has read and will not answer.
hang() {
	ask crowd "hold $1 $NEVER"
	await_line node.out waiting "$1"
}

@test "an open request is shown once after a second, and again at the end" {
	trace --json
	hang 7
	await_line tool.out open_request 7
	stop_tool
	assert_json '.[:-1] | tally("\(.type) \(.role) \(.method) \(.url) \(.route)")' \
		'{"open_request server GET /never /never": 14}'
	assert_json 'of("open_request") | group_by(.peer) | map(length)' '[2, 2, 2, 2, 2, 2, 2]'
	# shellcheck disable=SC2016 # The variable is jq's.
	assert_json 'summary.duration_ns as $run | of("open_request") | all(.age_ns >= 1e9 and .age_ns < $run)'
	assert_json 'summary | [.events, .open]' '[0, 7]'
	assert_nothing_lost
	refute_regex "$stderr" 'no events'
}

@test "text shows open and aborted in STATUS, also for a response that has begun" {
	trace --columns status,url
	hang 1
	start_client "$PORT"
	ask client 'send GET /stream HTTP/1.1\r\nHost: x\r\n\r\n'
	ask client 'until \r\n\r\nx'
	await_line tool.out open 2
	ask client close
	await_line tool.out aborted
	stop_tool
	assert_output $'     STATUS URL\n       open /never\n   200/open /stream\n200/aborted /stream\n       open /never'
	assert_stderr_matches '1 event in .*, 1 open'
}

@test "filters say how many requests they left out for an unknown status or path" {
	hang 3
	trace --status 5xx --path '/never'
	ask crowd "hold 2 $NEVER"
	ask crowd "hold 1 ${NEVER/never/never?a}"
	ask crowd 'hold 1 GET /other HTTP/1.1\r\nHo'
	await_line node.out waiting 6
	start_client "$PORT"
	ask client "send $NEVER"
	await_line node.out waiting 7
	ask client close
	fetch "$URL/"
	stop_tool
	assert_output ''
	assert_stderr_matches '^httpsnoop: left out 6 open requests and 1 ended request whose status'
}

@test "late processes are explained, and their plain HTTP is not missed" {
	# shellcheck disable=SC2016 # The variable is the inner shell's.
	run -0 --separate-stderr httpsnoop --columns status -- \
		bash -c 'for _ in 1 2 3 4 5 6 7; do env curl -so /dev/null "$0"; (:); done' "$URL/"
	assert_stderr_matches '^7 events in .*, [0-9]+ late$'
	assert_stderr_matches '^httpsnoop: "late" counts processes .*; plain HTTP does not need probes'
}

@test "a silent run names its sources, not their functions" {
	trace
	stop_tool
	assert_stderr_matches '^httpsnoop: no events from (usdt, )?tls, (usdt, )?socket; '
}

@test "a malformed request that the server answers has a row" {
	trace --json
	start_client "$PORT"
	ask client 'send GET /a b c\r\n\r\n'
	ask client 'until \r\n\r\n'
	stop_after 1
	assert_json 'of("request") | map([.method, .url, .status, .protocol])' '[["GET", "/a b c", 400, null]]'
	assert_nothing_lost
}

@test "a request is open even if its line, head or body is incomplete" {
	trace --json --slower 1h
	ask crowd 'hold 1 GET /li'
	ask crowd 'hold 1 GET /head HTTP/1.1\r\nHo'
	ask crowd 'hold 1 PUT /body HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\nabc'
	fetch "$URL/"
	stop_tool
	assert_json 'of("open_request") | map([.url, .truncated]) | sort' \
		'[["/body", null], ["/head", null], ["/li", ["url", "route"]]]'
	assert_nothing_lost
}

@test "so is one on a connection from before the run, and it can be aborted" {
	start_client "$PORT"
	get /before
	trace --json -l
	ask client "send $NEVER"
	await_line tool.out open_request
	ask client close
	stop_after 1
	assert_json '.[:-1] | map([.type, .url, .outcome, .joined_late])' '[["request_start", "/never", null, null],
		["open_request", "/never", null, null], ["request", "/never", "aborted", true]]'
	refute_regex "$stderr" HTTP/2
}

@test "one that was stuck before the run is open, with nothing else known" {
	hang 3
	trace --json --hist --slower 1h
	stop_tool
	assert_json 'of("open_request") | map([.role, .method, .url]) | [length, unique]' \
		'[3, [["server", null, null]]]'
	refute_regex "$stderr" 'no events'
}

@test "open requests obey the filters" {
	trace --json --path /stream --slower 1h
	ask crowd 'hold 2 GET /stream HTTP/1.1\r\nHost: x\r\n\r\n'
	hang 3
	stop_tool
	assert_json '[(of("open_request") | map([.url, .status])), summary.open]' \
		'[[["/stream", 200], ["/stream", 200]], 5]'
}

@test "HTTP/2 streams are open one by one" {
	start_server server node "$HTTP/http2.js" server
	start_tool httpsnoop -p "$SERVER" --json --slower 1h
	start nghttp nghttp -v "$URL"/{slow/{600001..600003},fast}
	await_line nghttp.out hello
	stop_tool
	assert_json 'of("open_request") | map(.url) | unique' '["/slow/600001", "/slow/600002", "/slow/600003"]'
	assert_nothing_lost
}

@test "--top puts a stuck route first, and counts it in the title" {
	trace --top -m -i 1h --columns count,open,oldest,p50,route
	hang 23
	start rows httpsnoop -p "$NODE"
	await_line rows.out open 23
	fetch "$URL/a?[1-101]"
	await_line node.out '^\{' 101
	stop_tool
	assert_line -n 1 --regexp ' 101 requests, .*/s, 0 errors, 23 open$'
	assert_line -n 3 --regexp '^ +0 +23 +[0-9]{4,}\.[0-9]{3}ms +- /never$'
	assert_line -n 4 --regexp '^ +101 +0 +- +[0-9]+\.[0-9]{3}ms /a$'
}

@test "--top and --metrics agree with the rows on queueing, failures and what is open" {
	local file=$BATS_TEST_TMPDIR/http.prom labels='role="server",method="GET"'

	trace --json --metrics "$file" --slower 0
	start top httpsnoop -p "$NODE" --top --json -i 1h
	await_line top.err '^Tracing'
	hang 5
	fetch "$URL/status/[498-502]"
	await has_lines http.prom "^probekit_http_requests_open\{$labels,route=\"/never\"\} 5$" 1
	kill -INT "${PID[top]}"
	collect top
	assert_json 'of("route") | map([.route, .count, .errors, .open, .oldest_ns > 0]) | sort' \
		'[["/never", 0, 0, 5, true], ["/status/:id", 5, 3, 0, false]]'
	assert_json 'of("route") | map(select(.count > 0))[0] | .queue_percent > 0 and .queue_percent < 100'
	ask crowd close
	stop_after 10
	assert_json "of(\"request\") | map(select(.status).queue_ns) | add / 1e9 -
		$(sed -n 's/^probekit_http_request_part_seconds_total{part="queue".* //p' "$file") | fabs < 1e-9"
	# A sweep may have caught one of the quick requests open, which leaves a gauge at 0.
	run sed -n '/^probekit_http_requests_open.*status.* 0$/d; /^probekit_http_requests_/p' "$file"
	assert_output "probekit_http_requests_open{$labels,route=\"/never\"} 0
probekit_http_requests_failed_total{reason=\"5xx\",$labels,route=\"/status/:id\"} 3
probekit_http_requests_failed_total{reason=\"aborted\",$labels,route=\"/never\"} 5"
}

@test "a full accept queue is reported by listener" {
	start_ready deaf "$PYTHON" -c 'import socket, sys
server = socket.create_server(("127.0.0.1", 0), backlog=4)
print("ready", server.getsockname()[1], flush=True)
sys.stdin.read()'
	PORT=$(said deaf ready)
	start_ready knocker "$PYTHON" "$HTTP/crowd.py" "$PORT"
	start_tool httpsnoop -p "${PID[deaf]}" --json
	start top httpsnoop -p "${PID[deaf]}" --top -i 100ms
	start text httpsnoop -p "${PID[deaf]}"
	await_line top.err '^Tracing'
	await_line text.err '^Tracing'
	ask knocker 'knock 12'
	await_line top.out "^listener 127.0.0.1:$PORT: 5 waiting to be accepted \(limit 4\), [0-9]+ dropped"
	await_line text.err "the listener on 127.0.0.1:$PORT has dropped [0-9]+ packets"
	stop_tool
	assert_json 'of("listener")[-1] | [.address, .waiting, .limit, .dropped >= 7]' \
		"[\"127.0.0.1:$PORT\", 5, 4, true]"
}

@test "a pipeline that was joined late has no statuses until it has been quiet" {
	ask crowd pipeline
	trace --json
	await_line tool.out '"type":"request"' 101
	ask crowd drain
	sleep 1.5 # The quiet second is what is under test.
	ask crowd batch
	await_line tool.out '"outcome":"complete"' 4
	stop_tool
	assert_json 'of("request") | all(.joined_late)'
	assert_json 'of("request")[:-4] | map([.outcome, .status, .latency_ns]) | unique' '[["lost", null, null]]'
	assert_json 'of("request")[-4:] | all(.url == "/status/\(.status)")'
	assert_stderr_matches 'a connection pipelines'
}

@test "a unix peer is shortened to fit its column" {
	start_server unix node "$HTTP/server.js" "$BATS_TEST_TMPDIR/application.sock"
	start_tool httpsnoop -p "$SERVER" --columns peer,status
	fetch --unix-socket "$BATS_TEST_TMPDIR/application.sock" http://x/
	await_line tool.out 200
	stop_tool
	assert_output $'PEER                       STATUS\nunix:…pplication.sock         200'
}

@test "--max-events needs rows to count" {
	assert_error 2 'counts printed requests' httpsnoop -p "$NODE" --hist --max-events 2
	trace --hist --slower 0 --max-events 2 --json
	fetch "$URL/[1-3]"
	collect_tool
	assert_requests .url '[["/1"], ["/2"]]'
}
