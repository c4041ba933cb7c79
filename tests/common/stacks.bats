#!/usr/bin/env bats
# --stack in the tools that print events.

load ../lib/helpers

setup() {
	require_tracing
}

# Each record of that type has these frames first, and reaches the root.
assert_stacks() {
	assert_json "of(\"$1\") | map([.stack[0:2], .stack[-1], .truncated]) | [length, unique]" \
		"[$2, [[[\"step\", \"fire\"], \"_start\", null]]]"
}

@test "probesnoop gives each hit its stack" {
	start_target "$FIXTURES/stacks/work"
	start_tool probesnoop -p "$TARGET" step-start --stack --json
	ask_target "fire 23"
	stop_tool
	assert_stacks event 23
}

@test "in text the frames follow their event" {
	start_target "$FIXTURES/stacks/work"
	start_tool probesnoop -p "$TARGET" step-start --stack
	ask_target "fire 1"
	stop_tool
	assert_line --index 2 --regexp '^        step [^ ]*/work\.c:[0-9]+$'
	assert_line --index 3 --regexp '^        fire [^ ]*/work\.c:[0-9]+$'
}

@test "spanlat gives that of a span's end, also with counters" {
	start_target "$FIXTURES/stacks/work"
	start_tool spanlat -p "$TARGET" step --stack --json
	ask_target "fire 23"
	stop_tool
	assert_stacks span 23

	start_tool spanlat -p "$TARGET" step --stack --json -e page-faults
	ask_target "fire 7"
	stop_tool
	assert_stacks span 7
}

@test "gclat says which JavaScript was running when a collection began" {
	start_target node "$ROOT/tests/fixtures/gc/account.js"
	start_tool gclat -p "$TARGET" --stack --json --buffer-size 64M
	ask_target churn
	stop_tool
	assert_json 'of("pause") | length > 10 and all(.stack | any(test("^churn .*/account.js$")))'
}

@test "a stack that did not fit the buffer is unknown, and its event is still printed" {
	start_target "$FIXTURES/stacks/work"
	start_tool probesnoop -p "$TARGET" step-start --stack --json --buffer-size 256K
	kill -STOP "$TOOL"
	ask_target "fire 31"
	kill -CONT "$TOOL"
	stop_tool
	assert_json 'of("event") | [length, .[0].stack[0], .[-1].stack, (.[-1] | has("stack"))]' \
		'[31, "step", null, true]'
}
