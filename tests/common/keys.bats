#!/usr/bin/env bats
# Junk never takes the place of a busy key or route, and the totals stay exact.

# shellcheck disable=SC2153 # The variables are from httpsnoop.bash.

load ../lib/httpsnoop

setup() {
	require_tracing
	METRICS=$BATS_TEST_TMPDIR/tool.prom
}

trace_keys() {
	start_target "$FIXTURES/keys"
	start_tool "$1" -p "$TARGET" --json --by arg0 "${@:2}"
}

# assert_busy COUNT TOTAL: keys 1 to 5 have COUNT each, and all keys together TOTAL.
assert_busy() {
	assert_json 'map(select(.key and (.metric // "latency") == "latency")) | [(map(.count) | add),
		(map(select(.key.by | numbers <= 5)) | group_by(.key.by)[] | map(.count) | add)]' \
		"[$2, $1, $1, $1, $1, $1]"
	assert_nothing_lost
}

# await_reports COUNT: each table of --top begins with the time.
await_reports() {
	local clock='^[0-9]{2}:[0-9]{2}:[0-9]{2}'

	await_line tool.out "$clock" $(($(grep -acE "$clock" "$BATS_TEST_TMPDIR/tool.out") + $1))
}

# counts_of REGEX: the count of each histogram in $METRICS whose labels match.
counts_of() {
	sed -nE "s/^[a-z_]+_count\{.*$1.*\} //p" "$METRICS" | jq -sc .
}

metrics_add_up_to() {
	[[ $(counts_of '' | jq add) == "$1" ]]
}

@test "spanlat --by: after 12,000 keys, five new ones have their own histograms and metrics" {
	trace_keys spanlat -i 100ms --metrics "$METRICS" job
	ask_target 'junk 12000'
	await metrics_add_up_to 12000
	ask_target 'busy 1'
	stop_tool
	assert_busy 1 12005
	assert_equal "$(counts_of 'by="[1-5]"')" '[1,1,1,1,1]'
	assert_equal "$(counts_of '' | jq -c '[add, length]')" '[12005,501]'
}

@test "so do the SDK's names, which the kernel caches" {
	start_target "$FIXTURES/crowd"
	start_tool spanlat -p "$TARGET" --json -i 200ms --metrics "$METRICS"
	ask_target 'names 12000'
	await metrics_add_up_to 12000
	ask_target 'names 5'
	stop_tool
	assert_json 'of("histogram") | [(map(.count) | add), (.[-5:] | map(.key.span) | sort)]' \
		'[12005, ["kkkkk", "lkkkk", "mkkkk", "nkkkk", "okkkk"]]'
	assert_nothing_lost
}

@test "without -i, busy keys are exact while junk keeps coming" {
	trace_keys spanlat --metrics "$METRICS" job
	ask_target 'junk 3000'
	ask_target 'mixed 1009'
	stop_tool
	assert_busy 1009 $((3000 + 55 * 1009))
	assert_json 'of("histogram") | length' 501
	assert_equal "$(counts_of 'by="[1-5]"')" '[1009,1009,1009,1009,1009]'
	metrics_add_up_to $((3000 + 55 * 1009))

	trace_keys probesnoop --count job-done
	ask_target 'junk 3000'
	ask_target 'mixed 1009'
	stop_tool
	assert_busy 1009 $((3000 + 55 * 1009))
	assert_json 'of("count") | length' 10001
}

@test "a key's counters stay with it" {
	trace_keys spanlat -e task-clock job
	ask_target 'mixed 101'
	stop_tool
	assert_busy 101 5555
	assert_json 'of("histogram") | group_by(.key) | map(map(.metric) | sort) | unique' \
		'[["latency", "task-clock", "waiting"]]'
}

@test "a span keeps its key, however many others come and go while it is open" {
	trace_keys spanlat job
	ask_target 'begin 7'
	ask_target 'begin 7'
	ask_target 'mixed 1009'
	ask_target 'end_two 7'
	stop_tool
	assert_json 'map(select(.key.by == 7) | .count)' '[2]'
	assert_busy 1009 $((55 * 1009 + 2))
}

@test "70 one-off 404s do not fold the routes that come after them" {
	trace_node --hist --json --metrics "$METRICS" --route /users/:name
	fetch "$URL/scan[1-70].php" "$URL/{login,checkout}?[1-2000]" "$URL/users/bob/"
	await_line node.out '^\{' 4071
	stop_tool
	assert_json 'of("histogram") | map({(.key.route): .count}) | add' \
		'{"/*": 70, "/login": 2000, "/checkout": 2000, "/users/:name": 1}'
	assert_equal "$(counts_of 'route="\/(login|checkout)"')" '[2000,2000]'
	metrics_add_up_to 4071
}

@test "--top and --metrics show five new routes once the junk has stopped" {
	trace_node --top -i 100ms --metrics "$METRICS"
	fetch "$URL/a[1-40]/b[1-40]" "$URL/junk[1-500]"
	await metrics_add_up_to 2100
	await_reports 10
	fetch "$URL/new-[a-e]"
	await metrics_add_up_to 2105
	stop_tool
	assert_equal "$(grep -c ' GET  */new-[a-e]$' <<<"$output")" 5
	assert_equal "$(counts_of 'route="\/new-[a-e]"')" '[1,1,1,1,1]'
}
