#!/usr/bin/env bats
# A failure is one line with its cause and a remedy: status 2 for a wrong call, 1 for the rest.

load ../lib/helpers

TRACERS=(spanlat gclat httpsnoop dbsnoop)

# Above the kernel's highest possible PID.
NO_SUCH_PID=4194305

@test "an unknown, abbreviated or incomplete option" {
	local tool

	for tool in "$BUILD"/bin/*; do
		assert_error 2 'unknown option --frobnicate' "$tool" --frobnicate
		assert_error 2 'unknown option -Z' "$tool" -Z
		assert_error 2 'did you mean --output' "$tool" --outpu x
		assert_error 2 'needs a value' "$tool" -p
	done
}

@test "a value that is not what it should be" {
	local tool

	for tool in "${TRACERS[@]}"; do
		assert_error 2 "'12x' is not a PID" "$tool" -p 12x
		assert_error 2 'pgrep' "$tool" -p ''
		assert_error 2 "'soon' is not a time" "$tool" -p $NO_SUCH_PID -d soon
		assert_error 2 'no unit' "$tool" -p $NO_SUCH_PID --slower 5
	done
}

@test "a value too long to quote whole, which does not cost the remedy" {
	assert_error 2 "x…x+' is not a time; write it like" spanlat -d "$(printf 'x%.0s' {1..3000})"
}

@test "no target, rather than tracing the whole machine" {
	local tool

	for tool in "$BUILD"/bin/*; do
		assert_error 2 ";.* ${tool##*/} " "$tool"
	done
}

@test "a second PID that an unquoted pgrep left as an operand" {
	assert_error 2 'pgrep' spanlat -p $NO_SUCH_PID 1234
	assert_error 2 'pgrep' probelist -p $NO_SUCH_PID 1234
}

@test "no such process" {
	local tool

	assert_error 1 $NO_SUCH_PID probelist -p $NO_SUCH_PID
	require_tracing
	for tool in "${TRACERS[@]}"; do
		assert_error 1 $NO_SUCH_PID "$tool" -p $NO_SUCH_PID
	done
}

# check_bad_files COMMAND...: which takes a file last.
check_bad_files() {
	cd "$BATS_TEST_TMPDIR" || return
	printf '#!/bin/sh\n%0100d\n' 0 >script
	head -c 3000 "$FIXTURES/spans" >truncated
	mkfifo fifo

	assert_error 1 'missing.*No such file|[Nn]o such file.*missing' "$@" ./missing
	assert_error 1 'script.* (not|script)' "$@" ./script
	assert_error 1 'truncated' "$@" ./truncated
	assert_error 1 'fifo' "$@" ./fifo
	assert_error 1 'no .*probe' "$@" "$(private_copy /bin/true)"
}

@test "probelist on a file that is missing, not ELF, cut short or without probes" {
	check_bad_files probelist
}

@test "spanlat on the same" {
	require_tracing
	check_bad_files spanlat flat -b
}

@test "a process without probes" {
	start_target sh -c 'echo ready; read -r line'
	assert_error 1 'no .*probe' probelist -p "$TARGET"
	require_tracing
	assert_error 1 'no .*probe' spanlat -p "$TARGET" flat
}

@test "a span that the process does not have gives the nearest names" {
	require_tracing
	start_target "$FIXTURES/pairs"
	assert_error 1 'qeury.*query' spanlat -p "$TARGET" qeury
}

@test "a command that does not exist" {
	require_tracing
	assert_error 1 'no-such-command' spanlat flat -- no-such-command
}

@test "an output file that cannot be created" {
	assert_error 1 'absent/report' probelist "$FIXTURES/spans" -o "$BATS_TEST_TMPDIR/absent/report"
}

@test "no privilege" {
	local tool

	start_target "${UNPRIVILEGED[@]}" "$(private_copy "$FIXTURES/spans")"
	for tool in "${TRACERS[@]}"; do
		assert_error 1 'CAP_BPF.*;.*sudo' "${UNPRIVILEGED[@]}" \
			"$(private_copy "$BUILD/bin/$tool")" -p "$TARGET"
	done
}

@test "--check says what is there" {
	local tool

	require_tracing
	require_multi
	for tool in "${TRACERS[@]}"; do
		run -0 --separate-stderr "$tool" --check
		assert_line --regexp 'uprobe_multi +yes'
	done
	PROBEKIT_DISABLE=uprobe_multi run -0 --separate-stderr spanlat --check
	assert_line --regexp 'uprobe_multi +no: .*perf events'
}

@test "--check fails without privilege, and names it" {
	run -1 "${UNPRIVILEGED[@]}" "$(private_copy "$BUILD/bin/spanlat")" --check
	assert_output --partial CAP_BPF
}

@test "too few descriptors never pass for a process that has exited" {
	local limit

	require_tracing
	for limit in {8..128}; do
		run --separate-stderr timeout "$PATIENCE" prlimit "--nofile=$limit" spanlat -- "$FIXTURES/spans" </dev/null
		((status == 0)) && return
		assert_stderr_matches 'ulimit -n'
		refute assert_stderr_matches 'has exited'
	done
	fail 'spanlat did not start with 128 descriptors'
}
