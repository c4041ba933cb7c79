#!/usr/bin/env bats
# spanlat --function, in each language.

# shellcheck disable=SC2154 # $stderr is from helpers.bash.

load ../lib/helpers

CALLS=$ROOT/tests/fixtures/calls/calls
INLINED=$ROOT/tests/fixtures/calls/inlined

setup_file() {
	g++ -O2 -Wall -Wextra -Werror -o "$BATS_FILE_TMPDIR/cc" "$CALLS.cc"
	g++ -O2 -g -fcf-protection=none -Wall -Wextra -Werror -o "$BATS_FILE_TMPDIR/inlined" "$INLINED.cc"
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

@test "a function that begins with a loop is refused, and one that loops later is timed once" {
	start_target "$BATS_FILE_TMPDIR/inlined"
	assert_error 1 'spin in .* begins with a loop' spanlat -p "$TARGET" --function spin
	check "$BATS_FILE_TMPDIR/inlined" '' '{"spin_later": 1}' 0
	refute_regex "$stderr" 'is inlined'
}

@test "inlined calls that DWARF records are reported as missed, from a debug file too" {
	cd "$BATS_TEST_TMPDIR"
	check "$BATS_FILE_TMPDIR/inlined" '' '{"shop::charge": 1}' 0
	assert_stderr_matches 'shop::charge is inlined in 2 places .* calls are missed'
	objcopy --only-keep-debug --compress-debug-sections "$BATS_FILE_TMPDIR/inlined" debug
	objcopy --strip-all --add-gnu-debuglink debug "$BATS_FILE_TMPDIR/inlined" stripped
	check ./stripped '' '{"shop::refund": 1}' 0
	assert_stderr_matches 'shop::refund is inlined in 1 place '
}

@test "inlined calls in stripped Go are reported as missed" {
	local program=$BATS_TEST_TMPDIR/go

	CGO_ENABLED=0 go build -ldflags='-s -w' -o "$program" "$INLINED.go"
	check "$program" 3 '{"main.charge": 1, "main.refund": 1}' 0
	assert_stderr_matches ' main.charge is inlined in 2 places .* calls are missed'
	run -0 --separate-stderr spanlat --dry-run "$program" --function 'sync.(*Mutex).Unlock'
	assert_stderr_matches 'Mutex..Unlock is inlined in [0-9]+ places'
}
