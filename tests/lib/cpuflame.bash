# Profiling a target with cpuflame, and checking the shares of its stacks.
# shellcheck disable=SC2154 # The variables come from bats and helpers.bash.

start_profile() {
	start_tool cpuflame -p "$TARGET" -F 999 --format folded "$@"
}

# profile LINE [OPTION...]: profiles the target while it carries out that line.
profile() {
	start_profile "${@:2}"
	ask_target "$1"
	stop_tool
}

# samples REGEX: how many of the samples in $output have a stack that matches.
samples() {
	grep -aE -- "$1" <<<"$output" | awk '{ sum += $NF } END { print sum + 0 }'
}

# assert_share PART WHOLE LEAST MOST, in percent. Too few samples would make any share pass.
assert_share() {
	local part whole

	part=$(samples "$1") whole=$(samples "$2")
	((whole >= 200 && part * 100 >= $3 * whole && part * 100 <= $4 * whole)) ||
		fail "$part of $whole samples match '$1', which is not $3 to $4%"
}

# assert_all PART WHOLE: one in a hundred may be marked as broken instead, but none may be wrong.
assert_all() {
	local wrong

	assert_share "$1" "$2" 99 100
	wrong=$(grep -aE -- "$2" <<<"$output" | grep -avE -e "$1" -e '^[^;]*;\[broken\];' || true)
	[[ ! $wrong ]] || fail "these match '$2', but not '$1': $wrong"
}

assert_three_to_one() {
	assert_share "$1heavy" "$1(heavy|light)" 70 80
}

assert_roots_reached() {
	assert_share '^[^;]*;\[(broken|cut)\]' . 0 5
}
