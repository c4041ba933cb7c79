#!/usr/bin/env bats
# spanlat's counters, and spans that are hard to pair.

load ../lib/helpers

setup() {
	require_tracing
	start_target "$FIXTURES/span_stress"
}

trace() {
	start_tool spanlat -p "$TARGET" "$@"
}

counts_cycles() {
	perf stat -x, -e cycles true 2>&1 | grep -q '^[0-9]'
}

@test "64 fresh pages are 64 faults, through sleep and migration" {
	ask_target 'touch 1'
	trace --json --slower 0 touch -e page-faults,task-clock,context_switches,cpu-migrations
	ask_target 'touch 64'
	ask_target 'touch 7'
	stop_tool
	assert_json 'of("span") | map(.counters["page-faults"])' '[64, 7]'
	assert_json 'of("span")[0] | .counters["task-clock"] < .duration_ns'
	assert_json 'of("span")[0].counters["context-switches"] > 0'
	assert_json "of(\"span\")[0].counters[\"cpu-migrations\"] > 0 or $(nproc) == 1"
	assert_json 'INDEX(of("histogram")[]; .metric) |
		.["task-clock"].sum + .waiting.sum == .latency.sum and .["page-faults"].sum == 71'
}

# Has the thread go through one more span.
another_span_has_faults() {
	printf . >&"${STDIN[target]}"
	has_lines tool.out '"page-faults": ?64'
}

@test "a thread that starts later gets counters" {
	trace --json --slower 0 touch -e page-faults
	tell target 'touch-in-thread 64'
	await another_span_has_faults
	stop_tool
	assert_json "of(\"span\") | all(.tid != $TARGET)"
}

@test "task-clock splits the time into on-CPU and waiting" {
	trace touch -e task-clock --scale log2
	ask_target 'touch 8'
	stop_tool
	assert_line --regexp '^touch time: [0-9.]+% on-CPU, [0-9.]+% waiting$'
}

@test "cycles and instructions give IPC" {
	counts_cycles || skip "the machine has no hardware counters"
	trace touch -e cycles,instructions
	ask_target 'touch 64'
	stop_tool
	assert_line --regexp '^touch IPC: [0-9]+\.[0-9]+$'
}

@test "a counter that the machine lacks gets the names of those it has" {
	! counts_cycles || skip "the machine has hardware counters"
	assert_error 1 'does not count cycles; it has .*page-faults' spanlat -p "$TARGET" touch -e cycles
}

@test "every convention pairs, and spans this short get a note on the traps' cost" {
	trace --json tick bare room engine
	ask_target 'conventions 1009'
	stop_tool
	assert_spans '{"tick": 1009, "bare": 1009, "room": 1009, "engine": 1009}'
	assert_stderr_matches "overhead: the probes' own traps"
}

@test "--id pairs 100,000 open spans that another thread began" {
	trace --json job --id arg0
	ask_target 'abandon 100000'
	ask_target 'end-jobs 100000'
	stop_tool
	assert_spans '{"job": 100000}'
}

@test "nested pairs on one thread end from the inside out" {
	trace --json level --slower 20ms
	ask_target 'nest 101'
	stop_tool
	assert_spans '{"level": 102}'
	assert_json "of(\"histogram\")[0].max | . >= 20e6 and . <= $REPLY"
	assert_json 'of("span")[-1].duration_ns == of("histogram")[0].max'
}

@test "the pairs that a longjmp leaves are unpaired, however many, and the one around them is right" {
	local depth

	trace --json level
	for depth in 1 2 255 256 257 5003; do ask_target "jump $depth"; done
	stop_tool
	assert_json 'summary | [.events, .unpaired, .lost]' "[6, $((1 + 2 + 255 + 256 + 257 + 5003)), 0]"
	assert_json 'of("histogram")[0].min >= 20e6'
}

@test "a pair that is open at the end is unpaired" {
	trace --json job
	ask_target 'abandon 1'
	stop_tool
	assert_json 'summary | [.events, .unpaired]' '[0, 1]'
}

@test "1,000 threads are inside a span at once" {
	trace --json job
	ask_target 'crowd 1000'
	stop_tool
	assert_spans '{"job": 1000}'
}

@test "the spans of a thread that exits are unpaired, and spoil no other" {
	trace --json job
	ask_target 'abandon 3'
	ask_target 'jobs 5'
	stop_tool
	assert_json 'summary | [.events, .unpaired]' '[5, 3]'
	assert_json "of(\"histogram\")[0].sum <= $REPLY"
}

@test "-a prints a length-delimited string from the end probe" {
	trace --json job --slower 0 -a start.arg0,end.arg1:str:arg2
	ask_target 'jobs 1'
	stop_tool
	assert_json 'of("span") | map(.args)' '[[0, "finish"]]'
}

@test "--by past the limit of series still counts every span" {
	trace --json job --by end.arg0
	ask_target 'jobs 20000'
	stop_tool
	assert_json 'of("histogram") | [length < 20000, (map(.count) | add)]' '[true, 20000]'
}

@test "intervals add up to the total" {
	trace --json job -i 10ms
	ask_target 'jobs 50000'
	await_line tool.out histogram
	ask_target 'jobs 50000'
	stop_tool
	assert_json 'of("histogram") | [length > 1, (map(.count) | add)]' '[true, 100000]'
}

# Bringing in the name's page is no fault of the span's.
check_untouched_name() {
	start_target "$FIXTURES/spans"
	ask_target 'untouched 1'
	trace --json untouched -e page-faults
	ask_target 'untouched 53'
	stop_tool
	assert_json 'of("histogram") | map([.metric, .count])' '[["latency", 53], ["page-faults", 53]]'
	assert_json 'of("histogram")[1].p50' 0
}

@test "with counters, a name is still read from an untouched page" {
	check_untouched_name
}

@test "counters work where probes attach by perf events" {
	export PROBEKIT_DISABLE=uprobe_multi
	ask_target 'touch 1'
	trace --json touch -e page-faults
	ask_target 'touch 64'
	stop_tool
	assert_json 'of("histogram")[1] | [.metric, .sum]' '["page-faults", 64]'
	check_untouched_name
}
