#!/usr/bin/env bats
# `make soak`: httpsnoop attaches to a flat-out nginx and leaves it, again and again, on a kernel
# that panics at its first warning. A failure shows the end of the console.

# shellcheck disable=SC2034,SC2154 # The variables are for guest.bash, or from it.

SOAK_SECONDS=${SOAK_SECONDS:-1800}
GUEST_SECONDS=$((SOAK_SECONDS + 1200))
GUEST_IMAGE=soak
GUEST_PATIENCE=600
GUEST_OPTIONS='loglevel=5 panic_on_warn=1 oops=panic'

load guest

@test "the kernel and nginx survive httpsnoop's coming and going" {
	local modes=(--hist --json --top '--why --json' '--connections --stack') rounds=0
	local deadline=$((SECONDS + SOAK_SECONDS))

	in_guest /soak/churn start
	assert_success
	while ((SECONDS < deadline)); do
		# shellcheck disable=SC2086 # A mode may have several options.
		in_guest /soak/churn round ${modes[rounds++ % ${#modes[@]}]}
		assert_success
	done
	in_guest /soak/churn stop
	assert_output hello
	echo "# $GUEST: $rounds rounds in $SOAK_SECONDS s, $stderr" >&3
	in_guest cat /proc/sys/kernel/tainted
	assert_output 0
}
