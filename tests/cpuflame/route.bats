#!/usr/bin/env bats
# cpuflame --route, on a server with a known schedule.
# shellcheck disable=SC2154 # The variables are from the helpers.

load ../lib/helpers
load ../lib/cpuflame
load ../lib/schedule

# assert_at_least MICROSECONDS REGEX
assert_at_least() {
	(($(samples "$2") >= $1)) || fail "under $1 µs match '$2' in: $output"
}

@test "each part lies under its stacks, and the graph is as wide as httpsnoop's latencies" {
	local latency
	local -A forms=([a.folded]='GET /orders/:id' [b.svg]='/orders/7' [c.pprof]='get http://shop/orders/{n}?page=2')

	start_target "$FIXTURES/why/schedule"
	for file in "${!forms[@]}"; do start "flame-${file%.*}" cpuflame -p "$TARGET" --route "${forms[$file]}" -o "$file"; done
	start_tool httpsnoop -p "$TARGET" -s --json --path '/orders/*'
	for name in a b c; do await_line "flame-$name.err" ^Tracing; done
	ask_target 'orders 5'
	ask_target 'naps 1'
	hang_up target
	collect_tool
	latency=$(json 'of("request") | map(.latency_ns) | add / 1000 | round')
	for name in a b c; do
		collect "flame-$name"
		assert_success
		assert_stderr_matches '^In .*, 5 requests took '
	done

	output=$(<a.folded)
	assert_equal "$(grep -vE '^GET /orders/:id;(.*;)?(queue|cpu|runqueue|call|sleep|disk) [0-9]+$' a.folded)" ''
	assert_at_least $((latency * 95 / 100)) .
	(($(samples .) <= latency * 105 / 100))
	assert_at_least 75000 '^[^;]*;\[behind other work\];_start;.*;serve;dawdle;.*queue '
	assert_at_least 75000 ';handle_order;compute;(.*;)?cpu '
	assert_at_least 125000 ';handle_order;nap;.*sleep '
	assert_at_least 225000 ';load_items;query;\[postgres [0-9.:]+ SELECT \* FROM items WHERE id = \?\];call '

	"$PYTHON" -c 'import xml.etree.ElementTree as tree; tree.parse("b.svg")'
	grep -q '5 requests for /orders/:id in ' b.svg
	grep -q '<title>load_items' b.svg
	run -0 go tool pprof -raw c.pprof
	assert_line --partial wall/nanoseconds
	assert_line --partial 'GET /orders/{n}'
	assert_line --regexp ' nap .*schedule\.c:[0-9]+'
}

@test "a route that never came gets one line, with those that did" {
	start_target "$FIXTURES/why/schedule"
	start_tool cpuflame -p "$TARGET" --route 'POST /naps/:id' --format folded
	ask_target 'naps 2'
	ask_target 'hostile 1'
	stop_tool
	assert_output ''
	assert_stderr_matches '^cpuflame: no events: no request for POST /naps/:id was answered; choose one of GET /naps/:id, GET /\\xff[^ ]*…$'
}

@test "a route without a path, and --off-cpu, are refused" {
	assert_error 2 "'GET orders' has no path" cpuflame --route 'GET orders' -- true
	assert_error 2 'leave out --off-cpu' cpuflame --route / --off-cpu -- true
}
