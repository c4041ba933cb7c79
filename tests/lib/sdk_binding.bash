# Helpers for the tests of the Lua and Ruby bindings, whose target evaluates each line of its stdin.

load "${BASH_SOURCE[0]%/*}/helpers.bash"

# assert_answer LINE VALUE
assert_answer() {
	ask_target "$1"
	assert_equal "$1 => $REPLY" "$1 => $2"
}

# For a target that has ended, after firing shop:wide with values that do not fit.
# shellcheck disable=SC2154 # collect sets it.
assert_warned_once() {
	assert_equal "${#stderr_lines[@]}" 1
	assert_stderr_matches 'shop:wide dropped a hit'
}

# Prints a directory for LD_LIBRARY_PATH, with a libprobekit that cannot be loaded.
broken_library() {
	touch "$BATS_TEST_TMPDIR/libprobekit.so.0"
	echo "$BATS_TEST_TMPDIR"
}

# assert_sales_traced LINE COMMAND...: LINE makes the target fire shop:sold with 1 to N and "tea",
# where N stands for %d. Of two such processes, each tracer sees exactly those that it was given.
assert_sales_traced() {
	local many=${1/\%d/101} few=${1/\%d/7}

	start_target "${@:2}"
	start_ready other "${@:2}"
	ask_target "$few"

	start_tool probesnoop -p "$TARGET,${PID[other]}" shop:sold -a int,str --json
	ask_target "$many"
	ask other "$few"
	stop_tool
	assert_json "of(\"event\") | map(select(.pid == $TARGET).args) == [range(101) | [. + 1, \"tea\"]]"
	assert_json 'of("event") | tally(.pid)' "{\"$TARGET\": 101, \"${PID[other]}\": 7}"
	assert_nothing_lost

	start_bpftrace "$TARGET" 'usdt:*:shop:sold { @[str(arg1)] = sum(arg0); }'
	ask_target "$many"
	ask other "$few"
	stop_bpftrace
	assert_output '@[tea]: 5151'
}
