#!/usr/bin/env bats
# scripts/run-tests, on small programs that print TAP as the unit tests do, and .ci/run around it.

load ../lib/helpers

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	mkdir build
}

# program NAME LINE...
program() {
	printf '%s\n' '#!/bin/bash' "${@:2}" >"$1"
	chmod +x "$1"
}

# run_tests JOBS FILE...
run_tests() {
	run timeout "$PATIENCE" env BUILD=build JOBS="$1" "$ROOT/scripts/run-tests" "${@:2}"
}

files_in_order() {
	sed -n 's|^# \./\([a-z]*\) .*|\1|p' <<<"$output" | xargs
}

@test "files run side by side, and the output of each stays together" {
	mkfifo ping pong
	program a 'echo "ok 1 a"' 'echo >ping' 'read -r <pong' 'echo "ok 2 a"'
	program b 'read -r <ping' 'echo "ok 1 b"' 'echo >pong' 'echo "ok 2 b"'
	run_tests 2 ./a ./b
	assert_success
	assert_output --partial $'ok 1 a\nok 2 a'
	assert_output --partial $'ok 1 b\nok 2 b'
	assert_equal "${lines[-1]}" '4 passed, 0 failed, 0 skipped'
}

@test "failures, skips, crashes and missing files are counted once each" {
	program mixed 'echo "ok 1"' 'echo "not ok 2"' 'echo "ok 3 # skip"' 'exit 1'
	program crash 'printf "ok 1"' 'exit 255'
	run_tests 2 ./mixed ./crash ./missing
	assert_failure 1
	assert_line 'not ok - exit status 255'
	assert_equal "${lines[-1]}" '2 passed, 3 failed, 1 skipped'
}

@test "a run without a test fails" {
	run_tests 2
	assert_failure 1
	assert_output '0 passed, 0 failed, 0 skipped'
}

@test "the file that took longest starts first, and the times of other files are kept" {
	program a 'echo "ok 1"'
	cp a b
	cp a c
	printf '%s\n' './a 5' './b 101' './c 13' './other 7' >build/test-times
	run_tests 1 ./a ./b ./c
	assert_equal "$(files_in_order)" 'b c a'
	assert_equal "$(grep -e other -e ' 101$' build/test-times)" './other 7'
}

@test "a file that asks to be alone starts when all others have ended" {
	program alone '# bats file_tags=alone' '[[ -e a.done && -e b.done ]] && echo "ok 1"'
	program a 'echo "ok 1"' 'touch "$0.done"'
	cp a b
	echo './alone 101' >build/test-times
	run_tests 3 ./alone ./a ./b
	assert_success
	assert_regex "$(files_in_order)" '^(a b|b a) alone$'
}

@test "it also waits for a job that has locked the build directory" {
	program alone '# bats file_tags=alone' '[[ -e built ]] && echo "ok 1"'
	program a 'echo "ok 1"'
	start_ready builder flock --shared build sh -c 'echo ready; read -r line; touch built'
	start runner env BUILD=build "$ROOT/scripts/run-tests" ./alone ./a
	await grep -qE -- "-> FLOCK .*:$(stat -c %i build) " /proc/locks
	tell builder go
	collect runner
	assert_success
	assert_line '2 passed, 0 failed, 0 skipped'
}

@test "JOBS must be a positive number" {
	assert_error 2 JOBS env JOBS=0 "$ROOT/scripts/run-tests"
}

@test "CI adds up the counts of its steps, and fails if a step in the background does" {
	mkdir .ci scripts bin
	cp "$ROOT/.ci/run" .ci
	program scripts/install-packages
	program bin/make '[[ ${*: -1} != "$BROKEN" ]] || exit 2' \
		'[[ $1 != test* ]] || echo "3 passed, 0 failed, 1 skipped"'
	BROKEN=nothing PATH=$PWD/bin:$PATH run -0 .ci/run
	assert_equal "${lines[-1]}" '9 passed, 0 failed, 3 skipped'
	BROKEN=lint PATH=$PWD/bin:$PATH run -1 .ci/run
	assert_equal "${lines[-1]}" '9 passed, 1 failed, 3 skipped'
	BROKEN='test' PATH=$PWD/bin:$PATH run -1 .ci/run
	assert_equal "${lines[-1]}" '6 passed, 1 failed, 2 skipped'
}
