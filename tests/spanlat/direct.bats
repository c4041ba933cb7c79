#!/usr/bin/env bats
# spanlat --direct: spans that the SDK counts inside the process.

load ../lib/helpers

setup() {
	require_tracing
	start_target "$FIXTURES/sdk/direct"
}

start_direct() {
	start_tool spanlat -p "$TARGET" --direct --json "$@"
}

@test "counts are exact on many threads, and times lie within the program's own" {
	start_direct
	ask_target 'threads 100003'
	ask_target 'slow 101'
	stop_tool
	assert_spans '{"hot": 800024, "slow": 101}'
	assert_json "of(\"histogram\")[] | select(.key.span == \"slow\") |
		.min >= 0.992e6 and .sum >= 101e6 and .sum <= $REPLY"
	assert_stderr_matches 'min and max are the edges of their cells'
}

@test "so they are in C++, where exceptions unwind through spans" {
	local compiler

	for compiler in g++ clang++; do
		$compiler -std=c++11 -O2 -pthread -Wall -Wextra -Werror -I"$BUILD/sdk/include" \
			-o "$BATS_TEST_TMPDIR/$compiler" "$ROOT/tests/fixtures/sdk/throwing.cc"
		start_target "$BATS_TEST_TMPDIR/$compiler"
		start_direct
		ask_target 10007
		stop_tool
		assert_equal "$REPLY" 13340
		assert_spans "{\"sell\": 40028, \"price\": 40028, \"ship\": $((40028 - REPLY))}"
		assert_json 'INDEX(of("histogram")[]; .key.span) | .sell.sum >= .price.sum + .ship.sum'
	done
}

@test "it agrees with a run through the probes at the same time" {
	local expected

	start_direct slow
	start probes spanlat -p "$TARGET" --json slow
	await_line probes.err '^Tracing'
	ask_target 'slow 53'
	ask_target 'hot 7'
	end_target
	collect probes
	expected=$(json 'of("histogram")[0].sum')
	collect_tool
	assert_spans '{"slow": 53}'
	assert_json 'of("histogram")[0].sum' "$expected"
}

@test "a later run counts only its own spans" {
	for count in 11 13; do
		ask_target 'hot 5'
		start_direct
		ask_target "hot $count"
		stop_tool
		assert_spans "{\"hot\": $count}"
	done
}

@test "a child's spans count once, and so do those of a process that has exited" {
	start_direct -i 0.05
	ask_target 'hot 3'
	await_line tool.out '"hot"'
	ask_target 'child 101'
	ask_target 'hot 7'
	end_target
	collect_tool
	assert_json '[(of("histogram") | map(.count) | add), summary.lost]' '[111, 0]'
}

@test "spans under more names than the table holds are counted as lost" {
	start_direct
	ask_target 'names 300'
	stop_tool
	assert_json '[(of("histogram") | map(.count) | add), summary.lost]' '[256, 44]'
}

@test "the kernel switches it off after kill -9" {
	start_direct
	ask_target 'semaphore 1'
	kill -9 "$TOOL"
	ask_target 'semaphore 0'
	ask_target 'hot 3'
	refute grep -q rw-s "/proc/$TARGET/maps"
}

@test "a process has no table until its first span in this mode" {
	start_tool spanlat -p "$TARGET"
	ask_target 'hot 3'
	stop_tool
	refute grep -q rw-s "/proc/$TARGET/maps"
}

@test "a table full of nonsense does not stop the report" {
	start_direct
	ask_target 'hot 3'
	ask_target 'scribble 1'
	stop_tool
	assert_json 'of("summary") | length' 1
}

@test "what needs a trap is refused" {
	assert_error 2 'only counts the SDK' spanlat -p "$TARGET" --direct --slower 1ms
}

# reload_with COMMAND COUNT: the target obeys COMMAND, then loads a library with one span COUNT times.
reload_with() {
	cd "$BATS_TEST_TMPDIR" || return
	gcc -O2 -D_GNU_SOURCE -I"$ROOT"/{sdk/include,libcommon} -shared -fPIC -o crowd.so \
		"$ROOT/tests/fixtures/crowd.c"
	start_target "$FIXTURES/crowd"
	start_direct -b ./crowd.so
	ask_target "$1"
	ask_target "reload $2"
	stop_tool
	assert_spans "{\"work\": $2}"
	TABLES=$(grep -c rw-s "/proc/$TARGET/maps")
}

@test "a library that is loaded in a loop keeps one table, and each span counts once" {
	reload_with 'reload 0' 1103
	assert_equal "$TABLES" 1
	start_direct -b ./crowd.so
	ask_target 'reload 13'
	stop_tool
	assert_spans '{"work": 13}'
}

@test "if the shared table's address is taken, each load has a table, and each span counts once" {
	reload_with squat 53
	assert_equal "$TABLES" 53
}
