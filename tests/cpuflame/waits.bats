#!/usr/bin/env bats
# cpuflame --off-cpu and --wall, against the accounts that programs keep of their own waits.
# scripts/test-runtimes repeats the tests that begin with a runtime's name on other releases.
# shellcheck disable=SC2030,SC2031,SC2154 # Each test has its own variables, from helpers.bash.

# bats file_tags=alone

load ../lib/helpers

STACKS=$ROOT/tests/fixtures/stacks

setup() {
	require_tracing
}

# profile LINE OPTION...: profiles the target while it carries out that line.
profile() {
	start_tool cpuflame -p "$TARGET" -F 997 --format folded "${@:2}"
	ask_target "$1"
	stop_tool
}

# weight REGEX: the microseconds of the stacks in $output that match.
weight() {
	grep -aE -- "$1" <<<"$output" | awk '{ sum += $NF } END { printf "%.0f\n", sum }'
}

# assert_weight REGEX EXPECTED WHOLE: they differ by at most 3% of WHOLE.
assert_weight() {
	local seen

	seen=$(weight "$1")
	((seen > 0 && 100 * (seen - $2) <= 3 * $3 && 100 * ($2 - seen) <= 3 * $3)) ||
		fail "'$1' has $seen µs, and not $2 to within 3% of $3"
}

# assert_reason REGEX PART: but for the run queue, at least 95% of those waits have that reason.
assert_reason() {
	local part all

	part=$(weight "$1.*;$2 [0-9]+$")
	all=$(weight "$1.*;(gc|call|lock|disk|sleep|peer|other) [0-9]+$")
	((part > 0 && 100 * part >= 95 * all)) || fail "$part of $all µs in '$1' are $2"
}

# assert_idle_threads REGEX COUNT: they weigh that many times the idle helper thread. It is sampled
# before them, so they may miss the last sample.
assert_idle_threads() {
	local seen most

	seen=$(weight "$1") most=$(($2 * $(weight '^\[idle\];helper;.*;call ')))
	((seen > 0 && seen <= most && 100 * seen >= 85 * most)) || fail "'$1' has $seen of $most µs"
}

has_settled() {
	! grep -q ") [RD] " /proc/"$TARGET"/task/*/stat
}

assert_schedule() {
	local whole=$((REPLY / 1000)) step

	for step in sleep:sleep lock:lock client:call server:peer pipe:call; do
		assert_weight "^waits;_start;.*;main;.*schedule;in_${step%:*};.*;${step#*:} [0-9]+$" \
			"$(said target "${step%:*}")" "$whole"
	done
}

@test "--off-cpu gives each wait of a known schedule its stack, its reason and its time" {
	start_target "$FIXTURES/stacks/waits"
	profile "schedule 10" --off-cpu
	assert_schedule
	assert_equal "$(grep -acvE ';(runqueue|call|lock|disk|sleep|peer|other) [0-9]+$' <<<"$output")" 0
	refute_output --partial '[idle]'
}

@test "--wall adds the time on the CPU, so that a thread's weights add up to the time passed" {
	start_target "$FIXTURES/stacks/waits"
	profile "schedule 10" --wall
	assert_schedule
	assert_weight ';schedule;' $((REPLY / 1000)) $((REPLY / 1000))
	output=$(grep -av ';runqueue [0-9]*$' <<<"$output")
	assert_weight ';in_spin' "$(said target spin)" $((REPLY / 1000))
}

@test "the time in the run queue is what the kernel counts" {
	start_target "$FIXTURES/stacks/waits"
	profile "compete 2000" --off-cpu
	assert_weight '^waits;.*;runqueue [0-9]+$' "$(said target queued)" $((REPLY / 1000))
}

@test "a thread that writes through to a file waits for the disk" {
	cd "$BUILD" # unlike /tmp, it is rarely in memory
	start_target "$FIXTURES/stacks/waits"
	profile "disk 400" --off-cpu
	assert_reason ';in_disk;' disk
}

@test "a deadlock from before the run is under [idle], with its stacks" {
	start_target "$FIXTURES/stacks/waits"
	ask_target deadlock
	await has_settled
	profile "nap 400" --off-cpu
	assert_line --regexp '^\[idle\];stuck;.*;take_both;[^;]*mutex_lock.*;lock [0-9]+$'
	assert_idle_threads ';take_both;' 2
	assert_line --regexp '^waits;.*;nap;.*;sleep [0-9]+$'
	refute_line --regexp '^\[idle\];waits;'
}

@test "each of 1,009 threads has its stack, though they do not all fit the buffer" {
	start_target "$FIXTURES/stacks/waits"
	ask_target "crowd 1009"
	await has_settled
	start_tool cpuflame -p "$TARGET" --off-cpu --format folded --buffer-size 4M
	ask_target "nap 1500"
	stop_tool
	refute_output --partial '[broken]'
	refute_line --regexp '^crowd;'
	[[ $stderr != *lost* ]] || fail "$stderr"
	assert_line --regexp '^\[idle\];crowd;.*;stand_by;.*;sleep [0-9]+$'
	assert_idle_threads ';stand_by;' 1009
}

@test "a command that only sleeps has run, so it is not idle" {
	run -0 --separate-stderr cpuflame --off-cpu --format folded -- sleep 0.3
	assert_line --regexp '^sleep;.*nanosleep.*;sleep [0-9]+$'
	refute_output --partial '[idle]'
}

@test "--off-cpu and --wall exclude each other" {
	assert_error 2 'exclude each other' cpuflame --off-cpu --wall -- true
}

@test "go: parked goroutines have their own stacks and reasons, in a stripped program" {
	local step whole=0

	CGO_ENABLED=0 go build -ldflags='-s -w' -o "$BATS_TEST_TMPDIR/app" "$STACKS/waits.go"
	start_target "$BATS_TEST_TMPDIR/app"
	await has_settled
	profile schedule --wall
	for step in sleep mutex channel socket; do
		whole=$((whole + $(said target $step)))
	done
	for step in Sleep:sleep Mutex:lock Channel:lock Socket:call; do
		local name=${step%:*}

		assert_weight "^app;runtime.goexit;runtime.main;main.main;main.schedule;main.in$name;" \
			"$(said target "${name,}")" "$whole"
		assert_reason ";main.in$name" "${step#*:}"
	done
	assert_line --regexp '^\[idle\];app;runtime.goexit;main.forgotten;.*;lock [0-9]+$'
	assert_line --regexp '^app;runtime.goexit;main.ticking;time.Sleep;.*;sleep [0-9]+$'
	refute_line --regexp '^\[idle\].*main.ticking'
	assert_reason '^\[idle\];.*Accept' peer
	refute_line --regexp 'runtime.(sysmon|schedule|bgsweep).*;(lock|sleep|other) [0-9]+$'
}

@test "go: a goroutine that waits for the collector has the reason gc" {
	CGO_ENABLED=0 go build -ldflags='-s -w' -o "$BATS_TEST_TMPDIR/app" "$STACKS/waits.go"
	start_target "$BATS_TEST_TMPDIR/app"
	await has_settled
	profile collect --off-cpu
	assert_reason ';main.inCollector;runtime.GC;' gc
}

@test "python: blocked threads have their Python frames" {
	local step whole=0

	start_target python3 "$STACKS/waits.py"
	await has_settled
	profile schedule --wall
	for step in sleep lock socket; do
		whole=$((whole + $(said target in_$step)))
	done
	for step in sleep:sleep lock:lock socket:call; do
		assert_weight ";schedule [^;]*/waits.py_\[j\];in_${step%:*} " \
			"$(said target "in_${step%:*}")" "$whole"
		assert_reason ";in_${step%:*} " "${step#*:}"
	done
	assert_line --regexp '^\[idle\];.*;forgotten [^;]*/waits.py_\[j\];.*;lock [0-9]+$'
}

@test "ruby: a sleep and a condition are told apart, though both use the same system call" {
	start_target ruby "$STACKS/waits.rb"
	await has_settled
	profile schedule --off-cpu
	assert_reason ';[^;]*in_sleep ' sleep
	assert_reason ';[^;]*in_condition ' lock
}
