#!/usr/bin/env bats
# Crowds of threads, processes and libraries: the counts add up, or the loss is reported.

load ../lib/every_tool

@test "2,000 threads are in mid-event at once" {
	start_target "$CROWD"
	start_runs "${EVERY[@]}"
	ask_target 'threads 2000'
	stop_runs assert_counted 2000
}

@test "with --exact, each event of a fork storm and of 500 processes is counted" {
	start_target "$CROWD"
	start_runs "${PRINTERS[@]}" probelist -- --exact
	ask_target 'storm 5003'
	ask_target 'processes 500'
	stop_runs assert_counted 5503
}

@test "without it, each that is missed is of a process that is counted as late" {
	start_target "$CROWD"
	start_runs "${EVERY[@]}"
	ask_target 'storm 5003'
	ask_target 'processes 500'
	stop_runs assert_counted_or_late 5503 5503
}

@test "a library that is loaded and unloaded in a loop" {
	build_library
	start_target "$CROWD"
	start_runs "${EVERY[@]}"
	ask_target 'reload 5003'
	stop_runs assert_counted_or_late 5003 1
}

@test "with -b, that library is armed beforehand, and each of its events is counted" {
	build_library
	start_target "$CROWD"
	start_runs probesnoop spanlat gclat httpsnoop probelist -- -b ./crowd.so
	ask_target 'reload 5003'
	stop_runs assert_counted 5003
}

@test "a new library in each turn of the loop" {
	build_library
	start_target "$CROWD"
	start_runs "${EVERY[@]}"
	ask_target 'replace 2003'
	stop_runs assert_counted_or_late 2003 1
}

@test "--direct ends its run before a library that cannot share its table uses up the mappings" {
	build_library
	start_target "$CROWD"
	ask_target squat
	start_runs direct
	ask_target 'reload 20011'
	each_run collect_run
	assert_failure 1
	assert_stderr_matches 'over 1024 tables'
	assert_consistent
	assert [ "$(grep -c rw-s "/proc/$TARGET/maps")" -lt 10000 ]
	end_target
}
