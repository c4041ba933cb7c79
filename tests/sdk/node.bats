#!/usr/bin/env bats
# The Node binding, installed by npm: custom probes, spans and the preload.

load ../lib/helpers

SCRIPTS=$ROOT/tests/fixtures/sdk/node
export NODE_PATH=$BATS_FILE_TMPDIR/node_modules

setup_file() {
	"$SCRIPTS/install" "$BUILD" "$BATS_FILE_TMPDIR"
}

start_custom() {
	require_tracing
	start_target node "$SCRIPTS/custom.js"
}

# The target is a server on $PORT, and $CLIENT another process. Both have the preload.
start_web() {
	require_tracing
	start_target node --expose-gc -r probekit/preload "$SCRIPTS/web.js"
	start_ready client node -r probekit/preload "$SCRIPTS/web.js"
	CLIENT=${PID[client]}
	PORT=$(said target ready)
}

# A client can have its response before the server's probe has fired; an idle server is past it.
get() {
	ask client "get $PORT $1"
	ask_target 'collect 0'
}

@test "bad names and types are errors, and closing leaks no descriptor" {
	run -0 node "$SCRIPTS/api.js"
	assert_output loaded
}

@test "without the addon, probes do nothing and the application goes on" {
	cp -r "$NODE_PATH/probekit" "$BATS_TEST_TMPDIR"
	: >"$BATS_TEST_TMPDIR/probekit/probekit.node"
	NODE_PATH=$BATS_TEST_TMPDIR run -0 --separate-stderr node -r probekit/preload "$SCRIPTS/api.js"
	assert_output off
	assert_stderr_matches 'ProbekitWarning: probes are off'
}

@test "two processes: the callback runs only while traced, and every hit is seen" {
	start_custom
	start_ready other node "$SCRIPTS/custom.js"
	ask_target 'sell 1009'
	assert_equal "$REPLY" 0
	start_tool probesnoop -p "$TARGET" -p "${PID[other]}" --json shop:sold -a int,str
	ask_target 'sell 101'
	ask other 'sell 53'
	stop_tool
	assert_json "of(\"event\") | map(select(.pid == $TARGET).args) == [range(1; 102) | [., \"thé\"]]"
	assert_json 'of("event") | tally(.pid)' "{\"$TARGET\": 101, \"${PID[other]}\": 53}"
	assert_nothing_lost
	ask_target 'sell 1009'
	assert_equal "$REPLY" 0
}

@test "bpftrace sees a custom probe of one process and not of the other" {
	start_custom
	start_ready other node "$SCRIPTS/custom.js"
	start_bpftrace "$TARGET" 'usdt:*:shop:sold { @sum = sum(arg0); @hits = count(); }'
	ask_target 'sell 101'
	ask other 'sell 53'
	stop_bpftrace
	assert_line '@hits: 101'
	assert_line '@sum: 5151'
}

@test "a compiled loop notices a tracer" {
	start_custom
	tell target spin
	await_line target.out '^spinning'
	start_tool probesnoop -p "$TARGET" shop:sold
	await_line target.out '^done'
}

@test "twelve arguments of every type" {
	start_custom
	start_tool probesnoop -p "$TARGET" --json shop:wide -a "arg0,arg1,arg2$(printf ,arg%d:str {3..11})"
	ask_target wide
	stop_tool
	assert_json 'of("event") | map(.args)' \
		'[[-7, 1099511627776, 1.5, "a", "b", "c", "d", "e", "f", "g", "h", "i"]]'
}

@test "a callback that is wrong, or closes its provider, does not end the application" {
	start_custom
	start_tool probesnoop -p "$TARGET" --json shop:sold
	for command in blunder 'sell 3' close 'sell 5'; do ask_target "$command"; done
	stop_tool
	assert_json 'of("event") | length' 3
	end_target
	assert_equal "$(grep -c 'probe sold is dropping hits: on purpose' "$BATS_TEST_TMPDIR/target.err")" 1
}

@test "spans end once: on a return, a throw, a settled promise or by hand" {
	start_custom
	start_tool spanlat -p "$TARGET" --json
	ask_target 'spans 31'
	stop_tool
	assert_spans '{"sync": 31, "async": 31, "rejects": 31, "throws": 31, "by-hand": 31}'
	assert_json 'of("histogram")[] | select(.key.span == "async") | .min >= 10e6'
}

@test "preload: probesnoop sees Node's HTTP and net probes" {
	start_web
	start_tool probesnoop -p "$TARGET" -p "$CLIENT" --json 'node*:::'
	get 13
	stop_tool
	assert_json 'of("event") | map(select(.name | test("http|connection"))) | tally(.name)' '{
		"http__server__request": 13, "http__server__response": 13, "net__server__connection": 13,
		"http__client__request": 13, "http__client__response": 13}'
	assert_json "of(\"event\") | map(select(.name == \"net__stream__end\" and .pid == $TARGET))
		| length >= 13"
	assert_json 'of("event") | map(select(.name | test("server")) | [.arg_names, .args] | transpose
		| map(select(.[0] | IN("fd", "port"))[1])) | tally(.) | [length, ([.[]] | unique)]' '[13, [3]]'
	assert_nothing_lost
}

@test "preload: an old script finds the structs as they were" {
	start_web
	# shellcheck disable=SC2016 # The variables are bpftrace's.
	start_bpftrace "$TARGET" 'usdt:*:node:http__server__request {
		$same = *(int32 *)arg1 > 2 && *(int32 *)(arg1 + 4) == arg3;
		printf("%d %d %s %s %s %s\n", *(uint32 *)arg0, $same, str(*(uint64 *)(arg0 + 16)),
			str(*(uint64 *)(arg0 + 8)), str(*(uint64 *)(arg0 + 24)), str(*(uint64 *)(arg1 + 8)));
	}'
	get 1
	stop_bpftrace
	assert_output '1 1 GET /item?n=0 192.0.2.7 127.0.0.1'
}

# requests_from SOURCE EXPECTED_SOURCE STATUS
requests_from() {
	start_tool httpsnoop -p "$TARGET" -p "$CLIENT" -s -c --json --source "$1"
	get 13
	stop_tool
	assert_json 'of("request") | tally("\(.role) \(.source) \(.status) \(.latency_ns > 2e6)")' \
		"{\"server $2 $3 true\": 13, \"client $2 $3 true\": 13}"
	assert_json 'of("request") | tally(.url) | [length, ([.[]] | unique)]' '[13, [2]]'
	assert_nothing_lost
}

@test "preload: httpsnoop reports each overlapping request once, from the best source" {
	start_web
	requests_from usdt usdt null
	requests_from auto socket 200
}

@test "preload: a request that gets no response does not spoil the next on its descriptor" {
	start_web
	start_tool httpsnoop -p "$CLIENT" -c --json --source usdt
	ask client "drop $PORT"
	get 1
	stop_tool
	assert_json 'of("request") | map([.url, .latency_ns > 0])' '[["/item?n=0", true]]'
	assert_json 'summary.unpaired' 1
}

@test "preload: forced collections fire the GC probes, in workers too" {
	local forced='of("event") | map(select(.name == "gc__done" and .args[0] == 4 and .args[1] % 8 >= 4))'

	start_web
	start_tool probesnoop -p "$TARGET" --json 'node:gc*'
	ask_target 'collect 7'
	ask_target worker
	stop_tool
	assert_json "$forced | group_by(.args[2]) | map(length) | sort" '[1, 7]'
	assert_json 'of("event") | any(.name == "gc__start" and .args[0] == 4)'
}

@test "preload: gclat counts each pause once" {
	start_web
	start_tool gclat -p "$TARGET" --json --slower 0
	ask_target 'collect 7'
	stop_tool
	assert_json 'of("pause") | map(select(.kind == "major" and .flags % 8 >= 4)) | length' 7
	assert_nothing_lost
}

@test "the example runs" {
	require_tracing
	cp "$ROOT/sdk/node/examples/shop.js" "$BATS_TEST_TMPDIR"
	start_target node "$BATS_TEST_TMPDIR/shop.js"
	start_tool probesnoop -p "$TARGET" shop:sold -a int,str
	await_line tool.out tea
}
