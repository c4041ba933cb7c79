#!/usr/bin/env bats
# Crowds, kills and long runs: the counts add up or the loss is reported, and the target is unharmed.

load ../helpers

setup() {
	require_tracing
	start_target "$(private_copy "$FIXTURES/crowd")"
}

# Prints "prog ID", "map ID" or "link ID" for each BPF object that the tool holds.
bpf_objects() {
	grep -sh -E '^(prog|map|link)_id' "/proc/$TOOL/fdinfo"/* | sed 's/_id:\s*/ /' | sort -u
}

no_object() {
	! bpftool "$1" show id "$2" &>/dev/null
}

resident_kb() {
	awk '/^VmRSS/ { print $2 }' "/proc/$1/status"
}

@test "200 rounds of attach and kill -9 leave the target right, and nothing behind" {
	local round kind id objects=$BATS_TEST_TMPDIR/objects
	local tools=(spanlat 'spanlat --direct' 'probesnoop --count probekit:span__end' 'spanlat -e task-clock')

	ask_target spin
	for ((round = 0; round < 200; round++)); do
		# shellcheck disable=SC2086 # A tool and its options.
		start_tool ${tools[round % 4]} -p "$TARGET"
		bpf_objects >>"$objects"
		disown "$TOOL"
		kill -KILL "$TOOL"
		ask_target 'semaphore 0'
	done
	assert [ "$(wc -l <"$objects")" -ge 600 ]
	while read -r kind id; do
		await no_object "$kind" "$id"
	done <"$objects"
	end_target
}

@test "2,000 threads are inside a span at once" {
	for mode in --json --direct; do
		start_tool spanlat -p "$TARGET" --json $mode
		ask_target 'threads 2000'
		stop_tool
		assert_spans '{"work": 2000}'
	done
}

@test "with --exact, each span of a fork storm and of 500 processes is counted" {
	start_tool spanlat -p "$TARGET" --json --exact
	ask_target 'storm 5003'
	ask_target 'processes 500'
	stop_tool
	assert_spans '{"work": 5503}'
}

@test "without it, each that is missed is of a process that is counted as late" {
	start_tool spanlat -p "$TARGET" --json
	ask_target 'storm 5003'
	ask_target 'processes 500'
	stop_tool
	assert_json 'summary | .events <= 5503 and .events + .late + .lost >= 5503'
}

@test "a target that is killed in mid-event still gets its report" {
	start_tool spanlat -p "$TARGET" --json -i 0.1
	ask_target spin
	await_line tool.out '"work"'
	disown "$TARGET"
	kill -KILL "$TARGET"
	collect_tool
	assert_json '(of("histogram") | map(.count) | add) == summary.events'
}

@test "with too few descriptors a tool counts right, or says that it cannot" {
	local limit

	for limit in {4..48}; do
		start tool prlimit "--nofile=$limit" spanlat -p "$TARGET" --json
		await has_lines_or_gone tool.err '^Tracing'
		if grep -q '^Tracing' "$BATS_TEST_TMPDIR/tool.err"; then
			TOOL=${PID[tool]}
			ask_target 'threads 3'
			stop_tool
			assert_json 'summary | .events == 3 or .late + .lost > 0'
		else
			collect tool
			assert_failure
			assert_stderr_matches 'open files|descriptors'
		fi
	done
}

@test "memory stays flat at full rate" {
	local seconds=${STRESS_SECONDS:-600} name
	local -A early

	ask_target spin
	start histograms spanlat -p "$TARGET" --json -i 1
	start events probesnoop -p "$TARGET" -o /dev/null probekit:span__end
	await_line events.err '^Tracing'
	PATIENCE=$seconds await_line histograms.out '"work"' $((seconds / 10))
	for name in histograms events; do early[$name]=$(resident_kb "${PID[$name]}"); done
	PATIENCE=$((2 * seconds)) await_line histograms.out '"work"' "$seconds"
	for name in histograms events; do
		assert [ "$(resident_kb "${PID[$name]}")" -le $((early[$name] + 1024)) ]
	done
}
