#!/usr/bin/env bats
# gclat against each runtime's own account of its pauses. scripts/test-runtimes runs the tests
# whose names begin with a runtime's on other releases, by putting those first on the PATH.

load ../lib/helpers

ACCOUNT=$ROOT/tests/fixtures/gc/account

setup() {
	require_tracing
}

# The nanoseconds for which the target's threads have been ready to run and kept waiting.
time_kept_waiting() {
	cat /proc/"$TARGET"/task/*/schedstat | jq -Rn '[inputs | split(" ")[1] | tonumber] | add'
}

# Some accounts are in CPU time, and all begin or end a moment away from our hooks. On a busy
# machine they can differ by as much as the target was kept waiting, which is $SLACK.
churn() {
	SLACK=$(time_kept_waiting)
	ask_target "${1:-churn}"
	SLACK=$(($(time_kept_waiting) - SLACK))
}

# Traces the target while it makes garbage. $REPLY is then its own account, in JSON.
trace_churn() {
	start_tool gclat -p "$TARGET" --json --slower 0
	churn "$@"
	stop_tool
	ask_target account
	assert_nothing_lost
}

# assert_counts RUNTIME '{"KIND": COUNT, ...}'
assert_counts() {
	assert_json 'of("histogram") | map(.key.runtime) | unique' "[\"$1\"]"
	assert_json 'of("histogram") | map({(.key.kind): .count}) | add' "$(json "$2")"
}

# assert_total FILTER EXPECTED PERCENT: the sum of the pauses' FILTER is that close to EXPECTED.
assert_total() {
	local ratio

	ratio=$(json "(of(\"pause\") | map($1) | add) / ($2)")
	echo "# $1: ${ratio:0:5} of the runtime's own" >&3
	assert_json "($ratio - 1 | fabs) <= $3 / 100 + ([$SLACK, 0] | max) / ($2)"
}

# check_by_kind RUNTIME KIND...: for an account by kind, in which those must occur.
check_by_kind() {
	local kind

	trace_churn
	for kind in "${@:2}"; do
		assert_json "$REPLY | has(\"$kind\")"
	done
	assert_counts "$1" "$REPLY | map_values(.count)"
	assert_total .duration_ns "$REPLY | map(.sum) | add" 5
}

@test "node: with no flags and no probes it agrees with perf_hooks" {
	start_target node "$ACCOUNT.js"
	check_by_kind node minor major
}

@test "node: a worker's pauses are its own thread's" {
	start_target node "$ACCOUNT.js" worker
	start_tool gclat -p "$TARGET" --json --slower 0
	ask_target churn
	stop_tool
	ask_target account
	assert_json "of(\"pause\") | map(select(.tid != $TARGET)) | tally(.kind)" \
		"$(json "$REPLY | map_values(.count)")"
}

@test "python: it agrees with gc.callbacks" {
	start_target "${OTHER_PYTHON:-$PYTHON}" "$ACCOUNT.py"
	check_by_kind python gen0 gen2
}

@test "so it does through perf events, under another name" {
	start_target "$(private_copy "$PYTHON")" "$ACCOUNT.py"
	PROBEKIT_DISABLE=uprobe_multi check_by_kind python gen0 gen2
}

@test "so it does without probes, by the symbols of a separate debug file" {
	objcopy -R .note.stapsdt "$PYTHON" "$BATS_TEST_TMPDIR/app"
	start_target "$BATS_TEST_TMPDIR/app" "$ACCOUNT.py"
	check_by_kind python gen0 gen2
}

@test "ruby: it agrees with GC.total_time" {
	start_target ruby "$ACCOUNT.rb"
	trace_churn
	assert_total .duration_ns "$REPLY.sum" 5
}

@test "ruby: collections are counted, and the marking that its probes miss is there" {
	start_target ruby "$ACCOUNT.rb"
	trace_churn
	assert_json 'of("pause") | tally(.kind) | [.mark, keys]' \
		"$(json "[$REPLY.count, [\"incremental-mark\", \"mark\", \"sweep\"]]")"
}

@test "a Ruby that does not time its collector is traced by its probes, and that is said" {
	start_target ruby "$ACCOUNT.rb"
	ask_target untimed
	start_tool gclat -p "$TARGET" --json --slower 0
	ask_target churn
	stop_tool
	assert_stderr_matches 'incremental marking is missed'
	ask_target account
	assert_json '[(of("pause") | tally(.kind).mark + 1), summary.unpaired]' "$(json "[$REPLY.count, 1]")"
}

@test "php: it agrees with gc_status(), and leaves out calls with nothing to collect" {
	start_target php "$ACCOUNT.php"
	trace_churn
	assert_counts php "{cycles: $REPLY.count}"
	assert_total .duration_ns "$REPLY.sum" 5
}

@test "php: collections that it starts by itself are counted" {
	start_target php "$ACCOUNT.php"
	trace_churn auto
	assert_counts php "{cycles: $REPLY.count}"
}

@test "php: a destructor that calls the collector is inside the one pause" {
	start_target php "$ACCOUNT.php"
	trace_churn nested
	assert_counts php '{cycles: 1}'
}

# check_go BUILD_FLAG...
check_go() {
	CGO_ENABLED=0 go build -o "$BATS_TEST_TMPDIR/app" "$@" "$ACCOUNT.go"
	start_target "$BATS_TEST_TMPDIR/app"
	trace_churn
	assert_counts go "{\"mark-termination\": $REPLY.count, \"sweep-termination\": $REPLY.count}"
	assert_total .duration_ns "$REPLY.sum" 15
}

@test "go: it agrees with MemStats, and leaves out other stops of the world" {
	check_go
}

@test "go: so it does when stripped" {
	check_go -ldflags='-s -w'
}

# safepoints LOG: prints "OPERATION REACH_NS TOTAL_NS" for each. Java 11 names only the first
# of the operations that share a safepoint, so there each with a pause in it is called "Pause".
safepoints() {
	sed -nE 's/.*Safepoint "([^"]+)".*Reaching safepoint: ([0-9]+).*Total: ([0-9]+).*/\1 \2 \3/p' "$1"
	awk '/Entering safepoint region/ { operation = "Other" }
		/\) Pause / { operation = "Pause" }
		/Total time for which/ { printf "%s %d %d\n", operation, $(NF - 1) * 1e9, $(NF - 6) * 1e9 }' "$1"
}

# check_jvm COLLECTOR OPERATIONS KINDS: OPERATIONS matches its safepoints in the log.
check_jvm() {
	local log=$BATS_TEST_TMPDIR/log stops

	[[ -e $BATS_FILE_TMPDIR/Churn.class ]] || javac -d "$BATS_FILE_TMPDIR" "${ACCOUNT%/*}/Churn.java"
	start_target java -XX:-UsePerfData -XX:+UnlockExperimentalVMOptions "-XX:+Use$1GC" -Xms128m -Xmx128m \
		"-Xlog:safepoint,gc,gc+phases:file=$log" -cp "$BATS_FILE_TMPDIR" Churn
	start_tool gclat -p "$TARGET" --json --slower 0
	churn
	end_target
	collect_tool
	stops=$(safepoints "$log" | grep -E "^($2|Pause)" |
		sed -E 's/.* ([0-9]+) ([0-9]+)$/{"reach": \1, "total": \2}/' | jq -cs)
	grep -q ThreadDump "$log"

	assert_json 'of("pause") | length' "$(jq length <<<"$stops")"
	assert_json "$3 - (of(\"pause\") | map(.kind | rtrimstr(\"-old\")))" '[]'
	assert_json 'of("pause") | map(select(.kind == "full")) | length' "$(grep -c 'Pause Full' "$log")"
	assert_json 'of("pause") | all(.runtime == "jvm" and .work_ns <= .duration_ns)'
	# A trap lies between each end of a pause and the JVM's own reading of the clock.
	SLACK=$((SLACK + 20000 * $(jq length <<<"$stops")))
	assert_total .duration_ns "$stops | map(.total) | add" 5
	# The work in a concurrent collector's pause takes no longer than a few traps.
	[[ $3 != *young* ]] || assert_total .work_ns "$stops | map(.total - .reach) | add" 5
}

@test "java: Serial agrees with -Xlog" {
	check_jvm Serial 'GenCollect|Serial' '["young", "full"]'
}

@test "java: Parallel agrees with -Xlog" {
	check_jvm Parallel Parallel '["young", "full"]'
}

@test "java: G1 agrees with -Xlog" {
	check_jvm G1 G1 '["young", "full"]'
}

@test "java: ZGC's pauses are counted, and its concurrent cycles are not" {
	check_jvm Z '[XZ](Mark|Relocate)' '["mark-end", "relocate-start"]'
}

@test "java: so are Shenandoah's" {
	java -XX:+UseShenandoahGC -version || skip "this JVM was built without Shenandoah"
	check_jvm Shenandoah Shenandoah '[]'
}
