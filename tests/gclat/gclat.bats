#!/usr/bin/env bats
# What gclat prints, and when. runtimes.bats holds it against each runtime's own account.

load ../lib/helpers

setup() {
	require_tracing
}

start_python() {
	start_target "$PYTHON" "$ROOT/tests/fixtures/gc/account.py"
}

@test "--slower 0 prints each pause, in order" {
	local generation

	start_python
	start_tool gclat -p "$TARGET" --json --slower 0
	for generation in 1 0 2 0; do
		ask_target "collect $generation"
	done
	stop_tool
	assert_json 'of("pause") | map(.kind)' '["gen1", "gen0", "gen2", "gen0"]'
	assert_json 'of("pause") | map([.runtime, .pid, .tid]) | unique' "[[\"python\", $TARGET, $TARGET]]"
	assert_json '(of("pause") | map(.duration_ns) | add) == (of("histogram") | map(.sum) | add)'
}

@test "text has a summary and a histogram for each kind, then the time paused" {
	local generation

	start_python
	start_tool gclat -p "$TARGET"
	for generation in 0 0 2 0; do
		ask_target "collect $generation"
	done
	stop_tool
	assert_line --regexp 'gen0.* samples 3 min '
	assert_line --regexp 'gen2.* samples 1 min '
	assert_line '@us[python, gen0]:'
	assert_equal "$(grep -E '^\[.{23} \|[@ ]{52}\|$' <<<"$output" | cut -c 17-24 | jq -s add)" 4
	assert_line --regexp "^PID $TARGET paused .* in 4 pauses: [0-9.]+% of "
}

@test "a process with no known runtime is an error" {
	start_target "$FIXTURES/spans"
	assert_error 1 'no garbage collector.*node' gclat -p "$TARGET"
}

@test "--runtime leaves the others out" {
	start_python
	assert_error 1 '[Nn]ode' gclat -p "$TARGET" --runtime node
	assert_error 2 'cobol.*python' gclat -p "$TARGET" --runtime cobol
}

@test "a pause of 5 s is 5 s" {
	start_python
	start_tool gclat -p "$TARGET" --json --slower 1s
	ask_target "stall 5"
	stop_tool
	assert_json "of(\"pause\") | map(.duration_ns | . >= 5e9 and . <= $REPLY)" '[true]'
}

@test "attaching or leaving in mid-pause gives no record" {
	start_python
	tell target block
	await_line target.out '^blocked'
	start_tool gclat -p "$TARGET" --json --slower 0
	ask_target resume
	ask_target "collect 1"
	tell target block
	await_line target.out '^blocked' 2
	stop_tool
	assert_json 'of("pause") | map(.kind)' '["gen1"]'
	assert_json 'summary | [.events, .unpaired]' '[1, 2]'
}

@test "intervals add up, and each has the pauses that ended in it" {
	start_python
	start_tool gclat -p "$TARGET" --json -i 50ms
	ask_target "collect 0"
	await_line tool.out histogram
	ask_target "collect 0"
	ask_target "collect 0"
	stop_tool
	assert_json 'of("histogram") | [.[0].count, (map(.count) | add)]' '[1, 3]'
}

@test "several processes and runtimes at once, by name" {
	local name=pk-gc-$$ each ruby

	cp "$PYTHON" "$BATS_TEST_TMPDIR/$name-py"
	cp "$(command -v ruby)" "$BATS_TEST_TMPDIR/$name-rb"
	for each in one two; do
		start_ready $each "$BATS_TEST_TMPDIR/$name-py" "$ROOT/tests/fixtures/gc/account.py"
	done
	start_target "$BATS_TEST_TMPDIR/$name-rb" "$ROOT/tests/fixtures/gc/account.rb"
	start_tool gclat -n "$name-*"
	ask one "collect 2"
	ask two "collect 2"
	ask two "collect 2"
	ask_target churn
	stop_tool
	ruby=$output
	ask_target account
	output=$ruby
	assert_line --regexp '^python gen2: samples 3 '
	assert_line --regexp "^ruby mark: samples $(jq .count <<<"$REPLY") "
	assert_line --regexp "^PID ${PID[one]} paused .* in 1 pause:"
	assert_line --regexp "^PID ${PID[two]} paused .* in 2 pauses:"
	assert_line --regexp "^  [0-9:.]{15}  PID $TARGET  ruby "
	assert_stderr_matches '^Not counted for python: .*reference counts'
}

@test "an old Node's probes give the type and the flags" {
	start_target "$FIXTURES/gc/old_node"
	start_tool gclat -p "$TARGET" --json --slower 0
	ask_target "collect 1"
	ask_target "collect 4"
	ask_target "collect 8"
	ask_target "collect 64"
	stop_tool
	assert_json 'of("pause") | map([.runtime, .kind, .flags])' \
		'[["node", "minor", 4], ["node", "major", 4], ["node", "incremental", 4], ["node", null, 4]]'
}

@test "threads past the limits are counted, and not kept" {
	start_target "$FIXTURES/gc/old_node"
	start_tool gclat -p "$TARGET" --buffer-size 16M
	ask_target "workers 4103"
	ask_target "abandon 8203"
	stop_tool
	assert_line --regexp '^node minor: samples 4103 '
	assert_line 'and 4086 more that paused less'
	assert_line 'and 7 pauses of later processes or threads'
	assert_stderr_matches '^4103 events in .*, 8192 unpaired, 11 evicted'
	assert_stderr_matches '^gclat: "unpaired" counts starts and ends '
	assert_stderr_matches '^gclat: "evicted" counts what was forgotten '
	# shellcheck disable=SC2154 # The helpers set it.
	refute_regex "$stderr" '"(lost|late)"'
}

@test "a runtime with neither probes nor symbols gets one sentence on how to get them" {
	local bare=$BATS_TEST_TMPDIR/app

	objcopy -R .note.stapsdt -R .note.gnu.build-id -R .gnu_debuglink "$PYTHON" "$bare"
	start_target "$bare" "$ROOT/tests/fixtures/gc/account.py"
	assert_error 1 'neither probes nor symbols; install its debug symbols' gclat -p "$TARGET"
}
