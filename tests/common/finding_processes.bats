#!/usr/bin/env bats
# Following processes through fork, exec and exit.

load ../lib/finding

two_tools() {
	start_target "$TICKER"
	start first probesnoop -p "$TARGET" app:tick
	await_line first.err '^Tracing'
	snoop -p "$TARGET" app:tick
	ask_target "fire 3"
	await_line first.out app:tick 3
	kill -KILL "${PID[first]}"
	collect first
	ask_target "fire 5"
	stop_tool
	assert_hits '{"app:tick": 8}'
	await_semaphore target 0
}

@test "two tools share a semaphore, which ends at 0 though one is killed" {
	each_way two_tools
}

four_workers() {
	start_ready stranger "$TICKER"
	start_target "$TICKER"
	add_worker
	add_worker
	snoop -p "$TARGET" app:tick "$@"
	for _ in 1 2; do
		add_worker
		[[ $1 ]] || await_armed "$WORKER"
	done
	[[ $1 ]] || semaphore_is stranger 0
	ask_target "workers 100"
	ask stranger "fire 7"
	stop_tool
	assert_json 'of("event") | [tally(.pid)[]]' '[100, 100, 100, 100]'
}

@test "workers from before and after the start are traced, and a stranger is not even armed" {
	each_way four_workers
	assert_late 2
}

@test "--exact has them all without waiting, and still not the stranger" {
	each_way four_workers --exact
	assert_late 0
	assert_stderr_matches '^Tracing.*--exact: every process'
}

short_lives() {
	start_target "$TICKER"
	snoop -p "$TARGET" --exact app:tick
	for _ in {1..5}; do
		ask_target "child 3"
		ask_target "program 7"
	done
	stop_tool
	assert_hits '{"app:tick": 50}'
}

@test "--exact misses no hit of children that fire at once, forked or spawned" {
	each_way short_lives
}

vfork_child() {
	start_target "$TICKER"
	snoop -p "$TARGET" app:tick
	for _ in {1..5}; do
		ask_target "program 0"
		ask_target "fire 3"
	done
	stop_tool
	assert_hits_by_pid "$TARGET" 15
	await_semaphore target 0
}

@test "a vfork child, which shares its parent's memory, leaves the parent's probes as they were" {
	each_way vfork_child
}

@test "--no-children leaves out old and new children, with and without --exact" {
	for mode in --wait --exact; do
		start_target "$TICKER"
		add_worker
		snoop -p "$TARGET" --no-children "$mode" app:tick
		add_worker
		ask_target "workers 5"
		ask_target "fire 3"
		stop_tool
		assert_hits_by_pid "$TARGET" 3
		assert_late 0
	done
}

# through_exec COMMAND [FILE]
through_exec() {
	start_target "$TICKER" "${2:-$TICKER}"
	snoop -p "$TARGET" app:tick
	ask_target "fire 3"
	restart_target "$1"
	await_semaphore target 1
	ask_target "fire 5"
	end_target
	collect_tool
	assert_hits_by_pid "$TARGET" 8
}

@test "an exec of the same program counts each hit once" {
	each_way through_exec exec
	assert_late 0
}

@test "an exec of another program is followed, and counted as late" {
	each_way through_exec exec "$(private_copy "$TICKER")"
	assert_late 1
}

@test "an exec by another thread than the main one is followed" {
	each_way through_exec exec-from-thread
	assert_late 1
}

reused_pid() {
	start_ready stranger "$TICKER"
	start_target "$TICKER"
	add_worker
	snoop -p "$TARGET" app:tick "$@"
	ask_target "workers 3"
	ask_target end-workers
	add_worker stranger "$WORKER"
	ask stranger "workers 5"
	stop_tool
	assert_hits_by_pid "$WORKER" 3
}

@test "a stranger that gets a traced process's PID is not traced" {
	each_way reused_pid
	reused_pid --exact
}

@test "a new child that gets an old child's PID is armed anew" {
	start_target "$TICKER"
	add_worker
	snoop -p "$TARGET" app:tick
	ask_target "workers 3"
	ask_target end-workers
	add_worker target "$WORKER"
	await_line tool.err "armed .* for PID $WORKER " 2
	ask_target "workers 5"
	stop_tool
	assert_hits_by_pid "$WORKER" 8
}

@test "with --exact a process is traced after its main thread has exited, until its last one does" {
	start_target "$TICKER"
	snoop -p "$TARGET" --exact app:tick
	restart_target end-main-thread
	ask_target "fire 5"
	end_target
	collect_tool
	assert_hits_by_pid "$TARGET" 5
}

@test "a main thread that exits in mid-run is reported, as the kernel may disarm the process" {
	start_target "$TICKER"
	snoop -p "$TARGET" app:tick
	restart_target end-main-thread
	await_line tool.err "main thread of process $TARGET has exited.*use --exact"
	stop_tool
	assert_late 1
}

@test "a main thread that exited before the run is reported, and --exact is the remedy" {
	start_target "$TICKER"
	restart_target end-main-thread
	run --separate-stderr probesnoop -p "$TARGET" -d 10ms app:tick
	assert_stderr_matches "main thread of process $TARGET has exited.*use --exact"
	snoop -p "$TARGET" --exact app:tick
	ask_target "fire 5"
	stop_tool
	assert_hits_by_pid "$TARGET" 5
}

# Runs the target's commands while the tool cannot answer.
behind_its_back() {
	local command

	kill -STOP "$TOOL"
	await grep -q '^State:.T' "/proc/$TOOL/status"
	for command; do
		ask_target "$command"
	done
	kill -CONT "$TOOL"
	end_target
	collect_tool
}

@test "each child that came and went unarmed is late, once" {
	start_target "$TICKER"
	snoop -p "$TARGET" app:tick
	behind_its_back "child 1" "child 1" "program 1"
	assert_late 3
}

@test "a program that came and went before its file was read is late, even with --exact" {
	start_target "$TICKER" "$(private_copy "$TICKER")"
	snoop -p "$TARGET" --exact app:tick
	behind_its_back "child 1" "program 1" "program 1"
	assert_hits '{"app:tick": 1}'
	assert_late 2
}
