#!/usr/bin/env bats
# The least privilege for each tool, as docs/kernels.md gives it. tests/vm/ has the older kernels.

load ../lib/helpers

LEAST=+bpf,+perfmon

setup() {
	require_tracing
	require_multi
}

# Sets $COMMAND to run that tool as nobody, with these capabilities alone.
with() {
	COMMAND=("${UNPRIVILEGED[@]}" --inh-caps "$1" --ambient-caps "$1"
		"$(private_copy "$BUILD/bin/$2")")
}

start_own() {
	start_target "${UNPRIVILEGED[@]}" "$(private_copy "$FIXTURES/$1")"
}

# trace CAPABILITIES LINE TOOL [OPTION...]: traces the target while it carries out that line.
trace() {
	with "$1" "$3"
	start_tool "${COMMAND[@]}" -p "$TARGET" "${@:4}"
	ask_target "$2"
	stop_tool
}

@test "probelist lists with no privilege, and counts hits with the two capabilities" {
	start_own snoop/hits
	with -all probelist
	run -0 --separate-stderr "${COMMAND[@]}" -p "$TARGET" --json hits:tick
	assert_json 'of("probe") | map(.name)' '["tick"]'
	trace $LEAST 'tick 101' probelist --json --hits hits:tick
	assert_json 'of("probe") | map(.hits)' '[101]'
}

@test "probesnoop needs no more for stacks" {
	start_own stacks/work
	trace $LEAST 'fire 5' probesnoop --json step-start --stack
	assert_json 'of("event") | tally(.stack[0])' '{"step": 5}'
}

@test "spanlat needs no more for counters" {
	start_own span_stress
	ask_target 'touch 1'
	trace $LEAST 'touch 64' spanlat --json --slower 0 touch -e page-faults
	assert_json 'of("span") | map(.counters["page-faults"])' '[64]'
}

@test "gclat needs no more" {
	start_own gc/old_node
	trace $LEAST 'collect 4' gclat --json --slower 0
	assert_json 'of("pause") | map(.kind)' '["major"]'
}

@test "httpsnoop needs no more, with all its sources loaded" {
	start_own http/sdk
	trace $LEAST 'mixed 5' httpsnoop --json
	assert_json 'of("request") | tally(.method)' '{"GET": 5, "POST": 5}'
}

@test "cpuflame needs no more, and CAP_SYSLOG names the kernel's frames" {
	start_own stacks/work
	trace $LEAST 'split 200' cpuflame --format folded
	assert_output --partial ';split;heavy;spin'
	trace $LEAST,+syslog 'kernel 200' cpuflame --format folded
	assert_output --regexp ';in_kernel;.*(do_syscall_64|el0_svc)_\[k\]'
}

@test "another user's process takes CAP_SYS_PTRACE too" {
	start_target "$(private_copy "$FIXTURES/spans")"
	with $LEAST spanlat
	assert_error 1 'add CAP_SYS_PTRACE' "${COMMAND[@]}" -p "$TARGET"
	trace $LEAST,+sys_ptrace 'flat 7' spanlat --json
	assert_spans '{"flat": 7}'
}

@test "no tool traces with only one of the two, and each names the other" {
	local tool

	start_own spans
	for tool in cpuflame dbsnoop gclat httpsnoop 'probelist --hits' 'probesnoop enter' spanlat; do
		read -ra tool <<<"$tool"
		with +bpf "${tool[0]}"
		assert_error 1 ': CAP_PERFMON is missing' "${COMMAND[@]}" "${tool[@]:1}" -p "$TARGET"
		with +perfmon "${tool[0]}"
		assert_error 1 ': CAP_BPF is missing' "${COMMAND[@]}" "${tool[@]:1}" -p "$TARGET"
	done
}
