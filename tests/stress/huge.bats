#!/usr/bin/env bats
# Files of a size that would take all the memory of a tool that believed them.
# shellcheck disable=SC2154 # The variables are from helpers.bash.

load ../lib/every_tool

@test "a program of 16 GB" {
	survive_spoiled huge
}

@test "one whose sections have 8 GB each" {
	survive_spoiled huge-sections
	survive_spoiled huge-names
}

@test "one whose index of frames has" {
	survive_spoiled huge-frame-index
}

@test "one with ten million sections" {
	survive_spoiled huge-table
}

@test "one with none, whose frames could reach to its end" {
	survive_spoiled huge-without-table
}

@test "a debug link to a file of 16 GB" {
	objcopy --only-keep-debug "$CROWD" symbols
	objcopy --strip-all --remove-section .note.gnu.build-id --add-gnu-debuglink=symbols "$CROWD"
	truncate -s 16G symbols
	start_target "$CROWD"
	start_runs "${EVERY[@]}"
	ask_target 'work 1009'
	stop_runs assert_counted 1009
}

@test "a perf map of 16 GB that is one line" {
	start_jit target
	echo "$ENTRY first" >"$MAP"
	truncate -s 16G "$MAP"
	start_runs cpuflame
	ask_target 'generated 300'
	stop_runs assert_output --partial ';first_[j];heavy'
}

@test "twelve processes, each with a perf map of 60 MB" {
	local name pids=()

	for name in jit{1..12}; do
		start_jit "$name"
		awk -v last="$ENTRY last" \
			'BEGIN { for (i = 1; i <= 60000; i++) printf "%x 1 %01000d\n", i, i; print last }' >"$MAP"
		pids+=("$TARGET")
	done
	TARGET=${pids[*]} start_runs cpuflame
	for name in jit{1..12}; do
		ask "$name" 'generated 100'
	done
	stop_runs assert_output --partial ';last_[j];heavy'
	assert_stderr_matches 'perf maps take over'
}
