#!/usr/bin/env bats
# Kills, scarcity and long runs: the counts add up or the loss is reported, and the target is unharmed.
# shellcheck disable=SC2030,SC2031,SC2153,SC2154 # Each test has its own variables, from helpers.bash.

load ../lib/every_tool

# Prints "prog ID", "map ID" or "link ID" for each BPF object that the tool holds.
bpf_objects() {
	grep -sh -E '^(prog|map|link)_id' "/proc/$(pid_of "$RUN")/fdinfo"/* | sed 's/_id:\s*/ /' | sort -u
}

no_object() {
	! bpftool "$1" show id "$2" &>/dev/null
}

# Notes the BPF objects of $RUN, and kills it.
kill_run() {
	bpf_objects >>objects
	signal_tool KILL
	await gone "${PID[$RUN]}"
	ask_target unarmed
}

# assert_objects_gone KILLS
assert_objects_gone() {
	local kind id

	assert [ "$(wc -l <objects)" -ge $((3 * $1)) ]
	while read -r kind id; do
		await no_object "$kind" "$id"
	done <objects
}

@test "200 rounds of attach and kill -9 leave the target right, and nothing behind" {
	local round names=("${EVERY[@]}" counters)

	RUNS[counters]='spanlat --counters task-clock'
	start_target "$CROWD"
	ask_target spin
	for ((round = 0; round < ${STRESS_ROUNDS:-200}; round++)); do
		RUN=${names[round % ${#names[@]}]}
		start_runs "$RUN"
		kill_run
	done
	assert_objects_gone $round
	end_target
}

# The delays come from a seed. They reach from before the programs are loaded to well into the run.
@test "kill -9 at any moment of dbsnoop, --why and sampled waits leaves the target right" {
	local round names=("${EXPLAINERS[@]}" "${WAITS[@]}")

	RANDOM=${STRESS_SEED:-1}
	start_target "$CROWD"
	ask_target query
	ask_target spin
	for ((round = 0; round < ${STRESS_ROUNDS:-200}; round++)); do
		RUN=${names[round % ${#names[@]}]}
		# shellcheck disable=SC2086 # A tool and its options.
		start_capped "$RUN" ${RUNS[$RUN]} -p "$TARGET" --output /dev/null
		await pid_of "$RUN" >/dev/null
		((round % 2)) || await_line "$RUN.err" '^Tracing'
		sleep "$(printf 0.%03d $((RANDOM % 200)))"
		kill_run
		ask_target 'threads 3'
	done
	assert_objects_gone $round
	end_target
}

assert_some_counted() {
	assert_consistent
	[[ $RUN == cpuflame ]] || assert_json 'summary.events > 0'
}

@test "a target that is killed in mid-event still gets its report" {
	start_target "$CROWD"
	start_runs "${EVERY[@]}"
	ask_target spin
	await_line spanlat.out '"span"' 10000
	disown "$TARGET"
	kill -KILL "$TARGET"
	each_run succeeded assert_some_counted
}

with_few_descriptors() {
	# shellcheck disable=SC2086 # A tool and its options.
	start_capped "$RUN" prlimit "--nofile=$1" ${RUNS[$RUN]} -p "$TARGET"
	await has_lines_or_gone "$RUN.err" '^Tracing'
	if has_lines "$RUN.err" '^Tracing'; then
		ask_target 'work 1'
		ask_target 'processes 20'
		signal_tool INT
		succeeded assert_counted_or_late 21 21
		((++started))
	else
		collect_run
		assert_failure
		assert [ "$status" = 1 -o "$status" = 127 ] # the latter from the dynamic loader
		assert_stderr_matches 'open files|descriptors|Error 24'
	fi
}

@test "with too few descriptors a tool counts right, or says that it cannot" {
	local limit started

	start_target "$CROWD"
	for RUN in "${EVERY[@]}"; do
		for ((limit = 4, started = 0; started < 6; limit++)); do
			echo "$RUN with $limit descriptors"
			with_few_descriptors $limit
			assert [ $limit -lt $((100 + 4 * $(nproc))) ]
		done
	done
}

# NAME.pipe is not read until the reader is told to, and then goes to NAME.reader.out.
start_stalled_reader() {
	mkfifo "$1.pipe"
	start_ready "$1.reader" bash -c 'exec 5<>"$1" 4<"$1"; echo ready; read -r; exec cat <&4 5>&-' - "$1.pipe"
}

drain() {
	tell "$RUN.reader" go
	await gone "${PID[$RUN.reader]}"
	tail -n +2 "$RUN.reader.out" >"$RUN.out"
}

assert_some_lost() {
	assert_json 'summary.lost > 0'
	if [[ $RUN == spanlat ]]; then
		# Its histograms are the kernel's, so all that it loses is lines.
		assert_json "[summary.events, $PRINTED + summary.lost]" "[$1, $1]"
	else
		assert_counted "$1"
	fi
}

@test "a reader that stalls holds up no target, and what is dropped is counted" {
	local name

	start_target "$CROWD"
	for name in "${PRINTERS[@]}"; do start_stalled_reader "$name"; done
	start_runs "${PRINTERS[@]}" -- --output @.pipe --buffer-size 256K
	ask_target 'work 30011'
	end_target
	each_run drain
	each_run succeeded assert_some_lost 30011
}

# Nothing is read while the target works, so the scheduler's records are lost as well.
assert_accounted_for() {
	assert_json "summary | .lost > 0 and .events <= $1 and .events + .lost >= $1"
	assert_json "$PRINTED > 0 and $PRINTED <= summary.events"
	[[ $RUN != dbsnoop ]] || return 0
	output=$(<"$RUN.out")
	assert_json 'map(select(.parts_ns) | (.parts_ns | add) == (.latency_ns // .duration_ns)) | unique' '[true]'
}

@test "so it is for dbsnoop and --why, whose parts still add up" {
	local name

	start_target "$CROWD"
	ask_target query
	for name in "${EXPLAINERS[@]}"; do start_stalled_reader "$name"; done
	start_runs "${EXPLAINERS[@]}" -- --output @.pipe --buffer-size 256K
	ask_target 'work 30011'
	end_target
	each_run drain
	each_run succeeded assert_accounted_for 30011
}

@test "so it is for reports by intervals" {
	local name

	RUNS[spanlat]='spanlat --json' RUNS[gclat]='gclat --json'
	RUNS[routes]='httpsnoop --json --hist --source usdt' RUNS[probesnoop]='probesnoop --json --count span__end'
	PRINTERS=()
	start_target "$CROWD"
	for name in spanlat direct gclat routes probesnoop; do
		start_stalled_reader $name
		head -c 65536 < <(yes '') >$name.pipe
	done
	start_runs spanlat direct gclat routes probesnoop -- --output @.pipe --interval 10ms
	ask_target 'work 100003'
	end_target
	each_run drain
	each_run succeeded assert_counted 100003
}

assert_no_space() {
	collect_run
	assert_failure 1
	assert_stderr_matches 'cannot write .*No space left'
}

@test "a full disk under stdout or --output is an error" {
	local name

	start_target "$CROWD"
	start_runs "${EVERY[@]}" -- --output /dev/full
	for name in "${EVERY[@]}"; do
		# shellcheck disable=SC2086 # A tool and its options.
		start_capped "$name-stdout" sh -c 'exec "$@" >/dev/full' - ${RUNS[$name]} -p "$TARGET"
		await_line "$name-stdout.err" '^Tracing'
		RUNNING+=("$name-stdout")
	done
	ask_target 'work 1009'
	end_target
	each_run assert_no_space
}

# $DISK has room for the first version of three small files, and no more.
start_small_disk() {
	mkdir disk
	start_ready disk unshare -m sh -c "mount -t tmpfs -o nr_blocks=3 none disk && echo ready && cat"
	DISK=/proc/${PID[disk]}/root$PWD/disk
}

assert_reported_without_space() {
	assert_no_space
	assert_consistent
	assert_json "$1"
}

@test "a disk that fills up under --timeline ends the run, with its report and a valid file" {
	start_small_disk
	start_target "$CROWD"
	start_runs spanlat gclat httpsnoop -- --timeline "$DISK/@"
	ask_target 'work 1009'
	each_run assert_reported_without_space 'summary.events > 0'
	jq -e 'type == "array"' "$DISK"/{spanlat,gclat,httpsnoop}
}

@test "under --metrics it keeps the last good file, and the run goes on" {
	start_small_disk
	start_target "$CROWD"
	start_runs spanlat -- --metrics "$DISK/@"
	add_runs gclat httpsnoop -- --metrics "$DISK/@"
	await_line spanlat.err 'No space left'
	ask_target 'work 1009'
	each_run signal_tool INT
	each_run assert_reported_without_space 'summary.events == 1009'
	for RUN in "${RUNNING[@]}"; do promtool check metrics <"$DISK/$RUN"; done
}

# The resident memory in KB, and the number of descriptors.
holdings() {
	local process

	process=/proc/$(pid_of "$RUN")
	echo "$(awk '/^VmRSS/ { print $2 }' "$process/status") $(find "$process/fd" | wc -l)"
}

note_holdings() {
	holdings >"$RUN.early"
}

assert_flat() {
	local kb fds early_kb early_fds

	read -r early_kb early_fds <"$RUN.early"
	read -r kb fds < <(holdings)
	printf '# %-10s %6d KB, then %6d KB\n' "$RUN" "$early_kb" "$kb" >&3
	assert [ "$kb" -le $((early_kb + 1024)) ]
	assert [ "$fds" -le $((early_fds + 2)) ]
}

@test "memory stays flat at full rate" {
	local seconds=${STRESS_SECONDS:-600}

	CAP_SECONDS=$((2 * seconds + PATIENCE))
	RUNS[clock]='spanlat --json --interval 1'
	start_target "$CROWD"
	ask_target spin
	start_runs "${EVERY[@]}" -- --output /dev/null
	add_runs clock
	PATIENCE=$CAP_SECONDS await_line clock.out '"work"' $((seconds / 5))
	each_run note_holdings
	PATIENCE=$CAP_SECONDS await_line clock.out '"work"' "$seconds"
	each_run assert_flat
	stop_runs
	end_target
}
