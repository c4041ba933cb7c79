#!/usr/bin/env bats
# httpsnoop's filters, --redact, -l, --connections, --top and -g.

# shellcheck disable=SC2153 # The variables are from httpsnoop.bash.

load ../lib/httpsnoop

setup() {
	require_tracing
}

@test "a request must match an item of each filter" {
	trace_node --json --method put,POST --path '/status/*' --status 404,5xx
	fetch "$URL/status/500"
	fetch -X PUT "$URL/status/{200,403,404}" "$URL/other"
	fetch -X POST "$URL/status/503?a"
	stop_after 2
	assert_requests '.method, .status' '[["PUT", 404], ["POST", 503]]'
	assert_error 2 'is no status' httpsnoop -p "$NODE" --status 50
}

@test "--redact hides values in URLs, starts and headers" {
	trace_node --json --redact -l --header referer
	fetch -H 'Referer: /r?k=secret#secret' "$URL/a?b=secret&secret&secret==&c=x=secret"
	stop_after 1
	assert_json 'of("request_start") | map(.url)' '["/a?b=*&*&*&c=*"]'
	assert_requests '.url, .headers.referer' '[["/a?b=*&*&*&c=*", "/r?k=*"]]'
	refute_output --partial secret
}

@test "-l and --connections tell a connection's story as it happens" {
	trace_node --json -l --connections
	start_client "$PORT"
	local peer=127.0.0.1:$REPLY
	ask client 'send GET /never HTTP/1.1\r\nHost: x\r\n\r\n'
	await_line tool.out request_start
	ask client close
	await_line tool.out '"event":"end"'
	stop_after 1
	assert_json '.[:-1] | map(.event // .type) | [.[:2], (.[2:] | sort)]' \
		'[["accept", "request_start"], ["end", "request"]]'
	assert_json '.[:-1] | map([.pid, .peer]) | unique' "[[$NODE, \"$peer\"]]"
}

@test "old Node's probes give each accept, start and end once" {
	start_target "$FIXTURES/http/old_node"
	start_tool httpsnoop -p "$TARGET" --json -l --connections --source usdt
	ask_target 'visit 7'
	stop_tool
	assert_json '.[:-1] | tally(.event // .type)' \
		'{"accept": 7, "request_start": 7, "request": 7, "end": 7}'
}

@test "--top counts 5xx and aborted requests as errors" {
	trace_node --top --json -i 50ms
	fetch "$URL/status/[495-506]"
	start_client "$PORT"
	ask client 'send GET /never HTTP/1.1\r\nHost: x\r\n\r\n'
	await_line node.out waiting
	ask client close
	await_line tool.out /never
	stop_tool
	assert_json 'of("route") | group_by(.route)
		| map([.[0].route, (map(.count) | add), (map(.errors) | add)])' \
		'[["/never", 1, 1], ["/status/:id", 12, 7]]'
}

@test "--top fits a terminal and changes no mode, and is plain in a pipe" {
	trace_node --top -i 200ms
	start tty env TERM=xterm script -qfc \
		"stty rows 6 cols 70; exec httpsnoop -p $NODE --top -i 200ms" /dev/null
	await_line tty.out '^Tracing'
	fetch "$URL/a-rather-long-route-[a-z]"
	await_line tty.out '^and [0-9]+ more'
	await_line tty.out $'\e\\[5A'
	await_line tool.out route-z
	stop_tool
	refute_output --partial $'\e'
	assert_line --regexp '^ +RATE ERRORS OPEN +OLDEST +P50 +P95 +P99 +MAX QUEUE% ROLE +METHOD ROUTE$'
	run sed -E $'/^Tracing/d; s/\e\\[([1-5]A|J)|\r//g; s/µ/u/g' "$BATS_TEST_TMPDIR/tty.out"
	refute_line --regexp $'\e|.{71}'
}

# A request's bytes enclose its handler, so it may have more pauses than the handler had.
@test "-g gives each request the pauses that perf_hooks saw in it" {
	start_target node "$HTTP/gc_server.js"
	start_tool httpsnoop -p "$TARGET" --json -g --hist --slower 0
	fetch "http://127.0.0.1:$(said target ready)/[1-11]"
	ask_target account
	stop_after 11
	assert_json "$REPLY as \$own | of(\"request\") | [(\$own | add > 0),
		all(.gc_ns >= 0.9 * \$own[.url] and .gc_ns < .latency_ns)]" '[true, true]'
	# shellcheck disable=SC2016 # The variables are jq's.
	assert_json 'def ns: ((.time[:19] + "Z" | fromdate) + ("0" + .time[19:-1] | tonumber)) * 1e9;
		of("pause") as $pauses | of("request") | all(. as $r | [$pauses[] | select(.tid == $r.tid)
		| ([ns, ($r | ns)] | min) - ([ns - .duration_ns, ($r | ns) - $r.latency_ns] | max)
		| select(. > 0)] | (add // 0) - $r.gc_ns | fabs < 1e5)'
	assert_json '(of("request") | map(.gc_ns) | add) == map(select(.metric == "gc"))[0].sum'
}

@test "-g says unknown where no runtime is traced" {
	start_nginx
	start_tool httpsnoop -p "$NGINX" --json -g
	fetch "$URL/"
	stop_after 1
	assert_json 'of("request") | map([has("gc_ns"), .gc_ns])' '[[true, null]]'
	assert_stderr_matches 'time in GC pauses is unknown'
}
