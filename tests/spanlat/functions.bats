#!/usr/bin/env bats
# spanlat --function, in each language.

load ../lib/helpers

CALLS=$ROOT/tests/fixtures/calls/calls

setup_file() {
	g++ -O2 -Wall -Wextra -Werror -o "$BATS_FILE_TMPDIR/cc" "$CALLS.cc"
}

setup() {
	require_tracing
}

# check PROGRAM ANSWER '{"FUNCTION": COUNT, ...}' UNPAIRED: it is unharmed, and the counts are right.
check() {
	local options

	mapfile -t options < <(jq -r 'keys[] | "--function=" + .' <<<"$3")
	start_target "$1"
	start_tool spanlat -p "$TARGET" --json "${options[@]}"
	ask_target go
	assert_equal "$REPLY" "$2"
	stop_tool
	assert_json 'of("histogram") | map({(.key.span): .count}) | add' "$3"
	assert_json 'summary | [.lost, .unpaired]' "[0, $4]"
}

@test "C: recursion, and a tail call to a function that others call too" {
	check "$BATS_FILE_TMPDIR/cc" 5 '{"recurse": 7, "tail": 10, "leaf": 20}' 0
}

@test "C: a call left by longjmp is unpaired" {
	check "$BATS_FILE_TMPDIR/cc" 5 '{"jumper": 5}' 5
}

@test "C++ by its demangled name, with exceptions thrown through it" {
	check "$BATS_FILE_TMPDIR/cc" 5 '{"shop::price": 5}' 5
}

@test "wildcards match demangled names, and a function that two of them match counts once" {
	start_target "$BATS_FILE_TMPDIR/cc"
	start_tool spanlat -p "$TARGET" --json --function 'shop::*' --function 'recurs?' \
		--function 'l?af' --function '*leaf'
	ask_target go
	stop_tool
	assert_json 'of("histogram") | map({(.key.span): .count}) | add' \
		'{"shop::price": 5, "recurse": 7, "leaf": 20}'
}

@test "a wildcard that matches nothing, or too much, is an error" {
	start_target "$BATS_FILE_TMPDIR/cc"
	assert_error 1 'depot::' spanlat -p "$TARGET" --function 'depot::*'
	run -2 --separate-stderr timeout "$PATIENCE" spanlat -p "$TARGET" --function '*'
	assert_stderr_matches 'over 256 functions match; narrow'
}

@test "Rust, in the default mangling and in v0" {
	rustc -o "$BATS_TEST_TMPDIR/default" "$CALLS.rs"
	check "$BATS_TEST_TMPDIR/default" 165 '{"calls::shop::price": 11}' 0
	rustc -C symbol-mangling-version=v0 -o "$BATS_TEST_TMPDIR/v0" "$CALLS.rs"
	check "$BATS_TEST_TMPDIR/v0" 165 '{"calls::shop::price": 11}' 0
}

@test "stripped Go: goroutines whose stacks move, and panics" {
	CGO_ENABLED=0 go build -ldflags='-s -w' -o "$BATS_TEST_TMPDIR/go" "$CALLS.go"
	check "$BATS_TEST_TMPDIR/go" 735 '{"main.work": 15, "main.descend": 750}' 5
	assert_json 'of("histogram") | all(.min >= 1e6)'
}
