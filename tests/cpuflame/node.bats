#!/usr/bin/env bats
# Lines and inlined functions in JavaScript. scripts/test-runtimes repeats these on other releases.
# shellcheck disable=SC2030,SC2031,SC2154 # Each test has its own variables, from helpers.bash.

# bats file_tags=alone

load ../lib/helpers
load ../lib/cpuflame

SCRIPT=$ROOT/tests/fixtures/stacks/lines.js

setup() {
	require_tracing
}

# at FUNCTION [COMMENT]: a regex for its frame, at the line that ends with the comment or its name.
at() {
	echo ";$1 [^;]*/lines.js:$(grep -n "// ${2:-$1}\$" "$SCRIPT" | cut -d : -f 1)_\[j\]"
}

# Starts Node with those of these options that it has.
start_node() {
	local known option options=()

	known=$(node --v8-options)
	for option; do
		[[ $known != *"  --${option#--no-} ("* && $known != *"  $option ("* ]] || options+=("$option")
	done
	start_target node "${options[@]}" "$SCRIPT"
}

assert_lines_three_to_one() {
	profile "byLine 1000" --lines
	assert_share "$(at byLine heavy)" "$(at byLine heavy)|$(at byLine light)" 70 80
	assert_share "$(at repeat)($(at byLine heavy)|$(at byLine light))" ';byLine ' 90 100
}

@test "node: 3 to 1 by line in optimized code" {
	start_node --no-maglev
	ask_target "byLine 300"
	assert_lines_three_to_one
}

@test "node: 3 to 1 by line in the interpreter" {
	start_node --no-opt --no-maglev --no-sparkplug
	assert_lines_three_to_one
}

@test "node: 3 to 1 by line in baseline code" {
	start_node --no-opt --no-maglev --sparkplug --always-sparkplug
	assert_lines_three_to_one
}

@test "node: 3 to 1 by line in Maglev's code, whose inlined functions have frames too" {
	start_node --no-turbofan
	ask_target "byLine 300"
	assert_lines_three_to_one
	ask_target "outer 300"
	profile "outer 400" --lines
	assert_share "$(at outer)$(at middle)$(at inner)" ';repeat ' 90 100
}

@test "node: a function keeps its name, however many of its variables are captured" {
	local script=$BATS_TEST_TMPDIR/crowded.js count names

	for count in 1 74 75 3000; do
		names=$(seq -f 'v%g' -s , "$count")
		echo "function with$count(next) { let $names; next(() => [$names]); }"
	done >"$script"
	cat >>"$script" <<-'END'
		function spin() { for (const start = process.cpuUsage(); process.cpuUsage(start).user < 5e5;); }
		console.log('ready');
		process.stdin.on('data', () => {
		  with1(() => with74(() => with75(() => with3000(spin))));
		  console.log('done');
		});
	END
	start_target node "$script"
	profile go
	assert_share ';with1 .*;with74 .*;with75 .*;with3000 [^;]*;spin ' ';spin ' 97 100
}

@test "node: a function inlined two calls deep has its own frame, with lines and without" {
	start_node --no-maglev
	ask_target "outer 500"
	profile "outer 400" --lines
	assert_share "$(at outer)$(at middle)$(at inner)" ';repeat ' 90 100
	profile "outer 400"
	assert_share ';outer [^;:]*;middle [^;:]*;inner [^;:]*/lines.js_' ';repeat ' 90 100
}

@test "node: so it has in code that was entered in the middle of a loop" {
	start_node --no-maglev
	profile once --lines
	assert_share "$(at once)$(at middle)$(at inner)" ';once ' 85 100
}
