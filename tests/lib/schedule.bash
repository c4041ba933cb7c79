# For tests on fixtures/why/schedule. Each of its orders lies unread for 20 ms, computes for 20,
# sleeps for 30, and makes two queries of 25. Load helpers.bash first.

# shellcheck disable=SC2034,SC2154 # The variables are for the tests, or from helpers.bash.

LOOKUP='SELECT * FROM items WHERE id = ?'

setup() {
	require_tracing
	cd "$BATS_TEST_TMPDIR" || return
}

# As start_target, on a copy in which the function `query` has a name that could harm a terminal.
start_hostile_schedule() {
	objcopy --strip-debug --redefine-sym "query=$(printf 'evil\033[31m\a\033\033\033<&;%0120d' 0)" \
		"$FIXTURES/why/schedule" hostile
	start_target ./hostile
}

# assert_schedule FILTER: it selects rows of orders. A busy machine only adds to each part, so with
# their sum exact and nothing unexplained, the least values are enough.
assert_schedule() {
	assert_json "$1"' | map((.parts_ns | add) == (.latency_ns // .duration_ns) and .attribution == "exact") | unique' '[true]'
	assert_json "$1"' | map(.parts_ns) | def median(f): map(f) | sort | .[length / 2 | floor];
		[median(.cpu) >= 19e6, median(.sleep) >= 29e6, median(.call) >= 48e6,
		 median(.other + .lock + .peer + .gc) == 0]' '[true, true, true, true]'
}

# assert_plain_text REGEX: $output has no control character or invalid byte, and the lines that
# match the regular expression fit 100 columns.
assert_plain_text() {
	assert_equal "$(LC_ALL=C.UTF-8 grep -avx '[[:print:]]*' <<<"$output")" ''
	assert_equal "$(grep -E -- "$1" <<<"$output" | LC_ALL=C.UTF-8 grep -E '^.{101}')" ''
}

# assert_nested_parts FILE NAME ROWS: in that timeline, the slices called NAME are each filled by
# parts, end to end. Their lengths add up to the parts of ROWS, which is a filter of $output.
assert_nested_parts() {
	local parts output=$output

	parts=$(json "$3"' | map(.parts_ns | with_entries(select(.value > 0)))')
	output=$(jq --compact-output '.[] | select(.id2)' "$1")
	assert_json '
		def ns: .ts * 1000 | round;
		group_by(.id2.local) | map(select(.[0].name == $name)) | sort_by(.[0].ts) | map(
			. as $all | [range(2; length; 2) | {name: $all[.].name, from: ($all[.] | ns), to: ($all[. + 1] | ns)}] |
			select([$all[0] | ns] + map(.to) == map(.from) + [$all[1] | ns]) |
			select(any(.name == "call \($lookup)")) |
			group_by(.name | split(" ")[0]) | map({(.[0].name | split(" ")[0]): map(.to - .from) | add}) | add)' \
		"$parts" --arg name "$2" --arg lookup "$LOOKUP"
}

# assert_part_metrics FILE FAMILY LABEL ROWS: the counters that have LABEL hold the parts of ROWS.
assert_part_metrics() {
	local counted

	promtool check metrics <"$1"
	counted=$(grep -F "$3" "$1" | sed -n "s/^$2"'{part="\([a-z]*\)".* \(.*\)/{"\1": \2}/p' | jq --slurp add)
	assert_json "$4"' | map(.parts_ns) | . as $rows | .[0] | keys |
		map(. as $part | ($rows | map(.[$part]) | add) - 1e9 * ($counted[$part] // 0) | fabs < 1000) | unique' \
		'[true]' --argjson counted "$counted"
}
