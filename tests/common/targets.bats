#!/usr/bin/env bats
# Whom the tools trace, and how they attach. The code is shared, so spanlat stands for all.

load ../lib/helpers

setup() {
	require_tracing
	SPANS=$(private_copy "$FIXTURES/spans")
}

assert_spans_by_pid() {
	assert_json 'of("span") | tally(.pid)' "$1"
}

check_descendants() {
	local workers

	start_target "$SPANS"
	start_ready stranger "$SPANS"
	ask_target 'fork 2'
	start_tool spanlat -p "$TARGET" -v --json --slower 0 flat
	ask_target 'fork 2'
	mapfile -t workers < <(pgrep --parent "$TARGET")
	await_armed "${workers[@]}"
	ask_target 'work 101'
	ask stranger 'flat 7'
	stop_tool
	assert_spans '{"flat": 404}'
	assert_json 'of("span") | [tally(.pid)[]]' '[101, 101, 101, 101]'
}

@test "-p takes in descendants, present and future, and nobody else" {
	check_descendants
}

@test "so it does through perf events" {
	PROBEKIT_DISABLE=uprobe_multi check_descendants
}

@test "-p takes a list" {
	start_target "$SPANS"
	start_ready second "$SPANS"
	start_ready third "$SPANS"
	start_tool spanlat -p "$TARGET,${PID[second]}" --json --slower 0 flat
	ask_target 'flat 3'
	ask second 'flat 5'
	ask third 'flat 7'
	stop_tool
	assert_spans_by_pid "{\"$TARGET\": 3, \"${PID[second]}\": 5}"
}

check_binary() {
	start_target "$SPANS"
	start_ready stranger "$(private_copy "$SPANS")"
	start_tool spanlat "$@" --json --slower 0 flat
	start_ready later "$SPANS"
	ask_target 'flat 3'
	ask later 'flat 5'
	ask stranger 'flat 7'
	stop_tool
	assert_spans_by_pid "{\"$TARGET\": 3, \"${PID[later]}\": 5}"
}

@test "-b takes every process of that file, now or later" {
	check_binary -b "$SPANS"
}

@test "so does a path as the first operand, here through perf events" {
	PROBEKIT_DISABLE=uprobe_multi check_binary "$SPANS"
}

@test "-b and -p together intersect" {
	start_target "$SPANS"
	start_ready stranger "$SPANS"
	start_tool spanlat -b "$SPANS" -p "$TARGET" --json --slower 0 flat
	ask_target 'flat 3'
	ask stranger 'flat 7'
	stop_tool
	assert_spans_by_pid "{\"$TARGET\": 3}"
}

@test "a command is traced from its start, and its output stays out of the JSON" {
	run -0 --separate-stderr timeout "$PATIENCE" spanlat --json flat -- "$SPANS" <<<'flat 101'
	assert_spans '{"flat": 101}'
	assert_stderr_matches '^ready$'
}

@test "a command that ends first gives the tool its status" {
	run -7 --separate-stderr timeout "$PATIENCE" spanlat flat -- "$SPANS" <<<$'flat 3\nquit 7'
	assert_line 'ready'
	assert_line --partial 'samples 3 '
}

@test "a script's interpreter is armed before it starts" {
	printf '#!%s\nimport gc; gc.collect(1)\n' "$(private_copy "$PYTHON")" >"$BATS_TEST_TMPDIR/script"
	chmod +x "$BATS_TEST_TMPDIR/script"
	run -0 --separate-stderr timeout "$PATIENCE" gclat --json -- "$BATS_TEST_TMPDIR/script"
	assert_json 'of("histogram") | any(.key.kind == "gen1")'
}

@test "a command that outlives the tool is left running, and its PID is printed" {
	local pid

	start_tool spanlat --slower 0 --json flat -- "$SPANS"
	tell tool 'flat 1'
	await_line tool.out '"span"'
	stop_tool
	pid=$(json 'of("span")[0].pid')
	assert_stderr_matches "\<$pid\>.*running|running.*\<$pid\>"
	tell tool 'flat 1'
	await has_lines tool.err '^done' 2
}

@test "under sudo a command runs as the caller" {
	SUDO_UID=$(id -u nobody) SUDO_GID=$(id -g nobody) SUDO_USER=nobody \
		run -0 --separate-stderr timeout "$PATIENCE" spanlat flat -- id -un
	assert_line nobody
}

semaphores() {
	ask_target semaphores
	said target semaphores
}

semaphores_are() {
	[[ $(semaphores) == "$1" ]]
}

# check_semaphores METHOD
check_semaphores() {
	start_target "$FIXTURES/pairs"
	assert_equal "$(semaphores)" '0 0 0'
	start_tool spanlat -p "$TARGET" -v --json shop:query
	assert_equal "$(semaphores)" '1 1 0'
	ask_target 'shop-query 13'
	stop_tool
	assert_json 'summary.events' 13
	assert_stderr_matches "$1"
	assert_equal "$(semaphores)" '0 0 0'

	start_tool spanlat -p "$TARGET" shop:query
	disown "$TOOL" # or the shell would report its death
	kill -KILL "$TOOL"
	await semaphores_are '0 0 0'
}

@test "uprobe_multi raises just the semaphores needed, until the tool ends or is killed" {
	require_multi
	check_semaphores uprobe_multi
}

@test "so do perf events" {
	PROBEKIT_DISABLE=uprobe_multi check_semaphores 'perf.event'
}
