# Stages an incident, and checks what --why makes of it. Load helpers.bash first. A typical test:
#
#	start_service ...               # sets $TARGET and $PORT
#	stage /orders/1,2,20            # 2 clients make 20 requests each, under httpsnoop --why
#	assert_cause /orders/1 /orders/:id call load_items
#
# The true share of a cause comes from the clocks of the service and its clients; see load.py.

# shellcheck disable=SC2034,SC2154 # The variables are for the tests, or from helpers.bash.

WHY_FIXTURES=$ROOT/tests/fixtures/why

LOADER=("$PYTHON" "$WHY_FIXTURES/load.py")

# drive SPEC...: runs $LOADER, and sets $ACCOUNT to what it printed.
drive() {
	ACCOUNT=$("${LOADER[@]}" "$PORT" "$@")
}

# stage SPEC...: drives the service under httpsnoop, whose JSON has a row for each request.
stage() {
	start_tool httpsnoop -p "$TARGET" --why --slower 0 --json
	drive "$@"
	stop_tool
	assert_parts_add_up
}

assert_parts_add_up() {
	assert_json 'of("request") | map(select(.outcome == "complete")) |
		length > 0 and all((.parts_ns | add) == .latency_ns)'
}

# causes ROUTE: prints the causes of a served route, the largest first, without their stacks.
causes() {
	json 'of("cause") | map(select(.key.role == "server" and .key.route == $route) |
		del(.stack, .stack_locations, .time, .type, .key))' --arg route "$1"
}

# true_share PATH PART: the time in the queue is what the clients waited outside the handler.
true_share() {
	jq --arg path "$1" --arg part "$2" '.[$path] |
		(if $part == "queue" then .latency_ns - .handled_ns else .planted_ns end) / .latency_ns' \
		<<<"$ACCOUNT"
}

# assert_cause PATH ROUTE PART FUNCTION [RANK]: the route's first cause, or that of this rank from
# 0, has that part, and a function whose name ends so. An empty FUNCTION takes any. Its share is
# within 10 points of the truth, and under 10% of the route's time is unexplained. Sets $CAUSE.
assert_cause() {
	local all truth

	all=$(causes "$2")
	truth=$(true_share "$1" "$3")
	CAUSE=$(jq --compact-output ".[${5:-0}]" <<<"$all")
	jq --exit-status --arg part "$3" --arg name "$4" --argjson truth "$truth" --argjson cause "$CAUSE" '
		$cause.part == $part and ($cause.function // "" | endswith($name)) and
		($cause.share - $truth | fabs) <= 0.1 and
		(map(select(.part == "other").share) | add // 0) < 0.1' <<<"$all" >/dev/null ||
		fail "expected $3 in $4 with a share of $truth, but got $(jq --compact-output '.[:6][]' <<<"$all")"
}

# assert_cause_has FILTER EXPECTED: as assert_json, of the last assert_cause's.
assert_cause_has() {
	output=$CAUSE assert_json ".[0] | $1" "$2"
}

# line_of FILE MARK: prints the number of the line of that fixture that ends with the mark.
line_of() {
	grep -n -- "$2\$" "$WHY_FIXTURES/$1" | cut -d : -f 1
}
