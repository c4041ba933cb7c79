#!/usr/bin/env bats
# What --why says when its history is full.
# shellcheck disable=SC2154 # The variables are from the helpers.

load ../lib/helpers
load ../lib/schedule

@test "time that has fallen out of the history is other, and is counted" {
	start_target "$FIXTURES/why/schedule"
	start_tool httpsnoop -p "$TARGET" -s --why --json --slower 0
	ask_target 'restless 250000'
	ask_target 'orders 3'
	stop_tool
	assert_json 'of("request")[0] | [(.parts_ns | add) == .latency_ns, .parts_ns.other > .latency_ns / 4, .parts_ns.sleep > 0]' \
		'[true, true, true]'
	assert_stderr_matches '^httpsnoop: 1 operation outlasted the [0-9]+ MB of history'
	assert_schedule 'of("request")[1:]'
}
