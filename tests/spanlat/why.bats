#!/usr/bin/env bats
# spanlat --why, on a program with a known schedule.
# shellcheck disable=SC2016,SC2154 # The variables are jq's, or from the helpers.

load ../lib/helpers
load ../lib/schedule

named() {
	echo "of(\"span\") | map(select(.span == \"$1\"))"
}

@test "nested, interleaved, handed over and open spans of the SDK" {
	start_target "$FIXTURES/why/schedule"
	start_tool spanlat -p "$TARGET" --why --json --slower 0 --stack --timeline why.json --metrics why.prom
	ask_target hang
	ask_target 'orders 3'
	ask_target 'interleave 5'
	ask_target 'hand_over 5'
	stop_tool
	assert_spans '{"order": 3, "load": 3, "first": 1, "second": 1, "handed": 1}'
	assert_schedule "$(named order)"
	assert_nested_parts why.json order "$(named order)"
	assert_part_metrics why.prom probekit_span_part_seconds_total 'span="order"' "$(named order)"
	assert_json "$(named order)"' | map(any(.stack[]; startswith("handle_order")))' '[true, true, true]'
	assert_json 'of("span") | map({(.span): .attribution}) | add' \
		'{"order": "exact", "load": "exact", "first": "shared", "second": "shared", "handed": "shared"}'
	assert_json 'of("cause") | map(select(.key.span == "load" and .part == "call"))[0] | [.part, .call.statement, .call.per_operation, .function]' \
		"[\"call\", \"$LOOKUP\", 2, \"query\"]"
	assert_json 'of("open_span") | map([.span, .part, (.function | startswith("wait_for_lock")), .age_ns > 300e6])' \
		'[["stuck", "lock", true, true]]'
	assert_json 'summary.open' 1
}

@test "a pair of probes, by an argument" {
	start_target "$FIXTURES/why/schedule"
	start_tool spanlat -p "$TARGET" shop:order --why --json --slower 0 --by arg0
	ask_target 'orders 3'
	stop_tool
	assert_schedule 'of("span")'
	assert_json 'of("cause") | map(select(.part == "sleep") | [.key.by, .operations, .function]) | sort' \
		'[[0, 2, "nap"], [1, 1, "nap"]]'
}

@test "--function as text, in which hostile names stay text" {
	start_hostile_schedule
	start_tool spanlat -p "$TARGET" --function 'evil*' --function handle_order --why --slower 100ms
	ask_target 'orders 1'
	ask_target 'hostile 1'
	hang_up target
	collect_tool
	assert_plain_text '^[^0-9]'
	assert_line --regexp '^ {8}cpu [0-9.]+m?s, .*call [0-9.]+m?s, .*sleep [0-9.]+m?s$'
	assert_line --regexp '^handle_order   1 span, p50 '
	assert_line --regexp '^evil\\x1b\[31m.*…   3 spans, p50 '
	refute_line --partial 'SPAN:'
}

@test "--direct is refused, and the probes that name calls are not taken for the user's" {
	assert_error 2 '--why needs each span' spanlat --why --direct -- true
	start_target "$PYTHON" -c 'import ssl; print("ready", flush=True); input()'
	assert_error 1 no_such_function spanlat -p "$TARGET" --why --function no_such_function
}
