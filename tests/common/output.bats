#!/usr/bin/env bats
# What the tools print and when they stop. The code is shared, so spanlat stands for all.

load ../lib/helpers

setup() {
	require_tracing
	start_target "$FIXTURES/spans"
}

trace() {
	start_tool spanlat -p "$TARGET" "$@"
}

check_signal() {
	trace --json flat
	ask_target 'flat 101'
	stop_tool_with "$1"
	assert_spans '{"flat": 101}'
	ask_target 'flat 1'
}

@test "Ctrl-C gives the full report and leaves the target running" {
	check_signal INT
}

@test "so does SIGTERM" {
	check_signal TERM
}

@test "the exit of the last target gives the full report" {
	start_ready second "$FIXTURES/spans"
	trace -p "${PID[second]}" --json flat
	ask_target 'flat 101'
	end_target
	tell second $'flat 2\nquit 9'
	collect_tool
	assert_spans '{"flat": 103}'
}

@test "-d ends the run, no sooner than it says" {
	trace -d 300ms --json flat
	collect_tool
	assert_json 'summary | .duration_ns >= 3e8 and .events == 0'
}

@test "--max-events ends the run after that many" {
	trace --slower 0 --max-events 5 --json flat
	ask_target 'flat 101'
	collect_tool
	assert_json 'of("span") | length' 5
}

@test "each -i report covers its own interval" {
	trace -i 50ms --json flat timed
	ask_target 'timed 1'
	await_line tool.out '"histogram"'
	ask_target 'timed 2'
	await_line tool.out '"histogram"' 2
	stop_tool
	assert_json 'of("histogram") | map(.count)' '[1, 1]'
	assert_json 'of("histogram") | all(.min == .sum and .max == .sum) and .[0].time < .[1].time'
	assert_json '(of("histogram") | map(.interval_ns) | add) <= summary.duration_ns'
}

@test "nothing falls between two -i reports" {
	trace -i 10ms --json flat
	ask_target 'flat 100003'
	await_line tool.out '"histogram"'
	ask_target 'flat 100003'
	stop_tool
	assert_json 'of("histogram") | length > 1'
	assert_json 'of("histogram") | [(map(.count) | add), (map(.buckets[][2]) | add)]' '[200006, 200006]'
	assert_nothing_lost
}

@test "--slower prints the long events as they happen, and changes no aggregate" {
	trace --slower 200ms --json timed
	ask_target 'timed 0'
	ask_target 'timed 211'
	await_line tool.out '"type":"span"'
	stop_tool
	assert_spans '{"timed": 2}'
	assert_json 'of("histogram")[0] as $all | of("span") | map(.duration_ns) | sort ==
		([$all.min, $all.max] | map(select(. >= 2e8)))'
}

@test "an event says when and where it ended" {
	local before after

	trace --slower 0 --json flat
	before=$(date -u +%FT%T)
	ask_target 'flat 1'
	after=$(date -u +%FT%T)
	stop_tool
	assert_json 'of("span") | map([.span, .pid, .tid, .comm])' "[[\"flat\", $TARGET, $TARGET, \"spans\"]]"
	assert_json "of(\"span\")[0].time | test(\"^[-0-9]{10}T[0-9:]{8}[.][0-9]+Z$\") and
		.[:19] >= \"$before\" and .[:19] <= \"$after\""
}

@test "JSON has the documented fields, and stdout has nothing else" {
	trace --json flat
	ask_target 'flat 3'
	stop_tool
	assert_equal "${#lines[@]}" 2
	assert_json '.[0] | keys' '["buckets", "count", "interval_ns", "key", "max", "mean", "metric", "min",
		"p50", "p80", "p95", "p99", "p999", "stdev", "sum", "time", "type", "unit"]'
	assert_json '.[0] | [.type, .key, .metric, .unit]' '["histogram", {"span": "flat"}, "latency", "ns"]'
	assert_json '.[1] | del(.duration_ns, .estimated_cost)' '{"type": "summary", "events": 3, "lost": 0, "unpaired": 0,
		"evicted": 0, "truncated": 0, "late": 0}'
	assert_equal "$(grep -c '^Tracing' <<<"${stderr?}")" 1
}

@test "-T puts the time of day on a report, and -m has it in milliseconds" {
	local clock='[0-9]{2}:[0-9]{2}:[0-9]{2}'

	trace timed
	ask_target 'timed 3'
	stop_tool
	assert_line --regexp '^[0-9.]+µs \| \*{40} \| 100.0th'
	refute_output --regexp "$clock"

	trace -T -m timed
	ask_target 'timed 3'
	stop_tool
	assert_line --regexp '^[0-9.]+ms \| \*{40} \| 100.0th'
	assert_output --regexp "$clock"
}

@test "-o writes a file instead of stdout, owned by the caller of sudo" {
	local file

	file=$(unprivileged_directory)/report
	SUDO_UID=$(id -u nobody) SUDO_GID=$(id -g nobody) trace --json -o "$file" flat
	ask_target 'flat 13'
	stop_tool
	assert_output ''
	assert_equal "$(stat -c %U "$file")" nobody
	output=$(<"$file")
	assert_spans '{"flat": 13}'
}

@test "a write that fails is an error" {
	trace -o /dev/full flat
	ask_target 'flat 1'
	kill -INT "$TOOL"
	collect tool
	assert_failure 1
	assert_stderr_matches 'No space left'
}

@test "a reader that leaves ends the run quietly" {
	start_tool bash -o pipefail -c "spanlat -p $TARGET --slower 0 --json flat | head -n 1"
	ask_target 'flat 3'
	collect_tool
	assert_json 'map(.type)' '["span"]'
	refute_regex "${stderr?}" 'pipe'
}

@test "-v says what is attached" {
	trace -v flat
	stop_tool
	assert_stderr_matches 'perfspan:enter'
	assert_stderr_matches "$FIXTURES/spans"
}

@test "in a time namespace, the time of day is the true one" {
	local before after

	[[ -e /proc/self/ns/time ]] || skip "the kernel has no time namespaces"
	start_tool unshare --time --monotonic 86400 --fork spanlat -p "$TARGET" --slower 0 -d 1 --json flat
	before=$(date +%s)
	ask_target 'flat 1'
	collect_tool
	after=$(date +%s)
	assert_json "map(.time // empty | .[:19] + \"Z\" | fromdate | . >= $before and . <= $after)" \
		'[true, true]'
	assert_json 'summary.duration_ns | . >= 1e9 and . < 86400e9'
}
