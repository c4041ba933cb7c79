#!/usr/bin/env bats
# The estimate of what tracing costs the target. The benchmark compares it with measured CPU time.
# shellcheck disable=SC2016,SC2154 # The variables are jq's, or from helpers.bash.

load ../lib/helpers

WARNING='tracing takes an estimated [0-9]+% to [0-9]+% of the target.s CPU time'

setup() {
	require_tracing
	start_target "$FIXTURES/crowd"
}

# assert_expenses COUNTS TOOL [OPTION...]: the counts that are not 0, after 101 calls of work().
assert_expenses() {
	start_tool "${@:2}" -p "$TARGET" --json
	ask_target 'work 101'
	stop_tool
	assert_json 'summary.estimated_cost | del(.low_ns, .high_ns) | map_values(select(. > 0))' "$1"
	assert_json 'summary.estimated_cost | 0 < .low_ns and .low_ns < .high_ns'
	refute_regex "$stderr" "$WARNING"
}

switches() {
	awk '/ctxt_switches/ { sum += $2 } END { print sum }' "/proc/$TARGET/status"
}

@test "each trap, stack, socket operation and direct span is counted once" {
	assert_expenses '{"traps": 101}' probesnoop span__end
	assert_json 'summary.estimated_cost | [.low_ns, .high_ns <= 101 * 20000]' "[$((101 * 400)), true]"
	assert_expenses '{"traps": 101, "stack_copies": 101}' probesnoop span__end --stack
	assert_expenses '{"traps": 202}' gclat
	assert_expenses '{"traps": 202}' spanlat -e task-clock
	assert_expenses '{"direct_spans": 101}' spanlat --direct
	assert_expenses '{"socket_operations": 404}' httpsnoop --source socket
}

@test "one end of a function is single-stepped: on x86 its ret, and not its first push" {
	assert_expenses '{"traps": 101, "stepped_traps": 101}' spanlat --function work
	assert_json 'summary.estimated_cost.low_ns > 101 * 400'
}

@test "the estimate is never more than all of the target's CPU time" {
	local before after

	start_target "$FIXTURES/sdk/direct"
	read -r before _ <"/proc/$TARGET/schedstat"
	start_tool spanlat -p "$TARGET" --json
	ask_target 'hot 20011'
	stop_tool
	read -r after _ <"/proc/$TARGET/schedstat"
	assert_json "summary.estimated_cost | .low_ns < .high_ns and .high_ns <= $((after - before))"
}

@test "a hit that a filter drops still costs a trap" {
	assert_expenses '{"traps": 101}' probesnoop span__end --filter 'arg2 == 99'
	assert_json summary.events 0
}

@test "--why counts the target's context switches, as the kernel does" {
	local before

	before=$(switches)
	start_tool httpsnoop -p "$TARGET" --json --why --source socket
	ask_target 'nap 101'
	stop_tool
	assert_json "summary.estimated_cost.context_switches | . >= 101 and . <= $(($(switches) - before))"
}

@test "text has the range, and no estimate where nothing was counted" {
	start_tool probelist -p "$TARGET" --hits span__end
	ask_target 'work 1000'
	stop_tool
	assert_stderr_matches "^Estimated cost of tracing: 400.0µs to [0-9.]+[mµ]s of the target's CPU time$"
	start_tool probelist -p "$TARGET" --hits span__end
	stop_tool
	refute_regex "$stderr" Estimated
}

@test "a costly run says so once, while it runs, and names the cheaper options" {
	start_target "$FIXTURES/sdk/direct"
	start_tool spanlat -p "$TARGET" --json
	ask_target 'hot 250007'
	await_line tool.err "^spanlat: $WARNING; use --direct"
	ask_target 'hot 120011'
	stop_tool
	assert_equal "$(grep -cE "$WARNING" <<<"$stderr")" 1
	assert_json summary.estimated_cost.traps 370018
}

# The last two pass the 100 ms of cost at which the tool looks at the target's clock.
@test "traps in a target that does much else bring no warning" {
	start_target "$FIXTURES/sdk/direct"
	start_tool spanlat -p "$TARGET" --json
	for _ in 1 2 3 4; do
		ask_target 'burn 400'
		ask_target 'hot 18013'
	done
	stop_tool
	assert_json 'summary.estimated_cost.traps * (400 * 5000 | sqrt) > 100e6'
	refute_regex "$stderr" "$WARNING"
}

@test "nor do those of a target that does nothing else, but is nearly idle" {
	start_target "$FIXTURES/sdk/direct"
	start_tool spanlat -p "$TARGET" --json
	ask_target 'hot 50021'
	sleep 5 # the tool's window
	ask_target 'hot 50021'
	stop_tool
	assert_json 'summary.estimated_cost.traps * (400 * 5000 | sqrt) > 100e6'
	refute_regex "$stderr" "$WARNING"
}
