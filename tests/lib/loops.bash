# For incidents on event loops. Load helpers.bash and incident.bash first.

# shellcheck disable=SC2034,SC2154 # The variables are for the tests, or from helpers.bash.

# Sets $HTTP_PORT and $OTHER_PORT.
start_downstream() {
	HTTP_PORT=$(free_port) OTHER_PORT=$(free_port)
	start_ready downstream node "$WHY_FIXTURES/downstream.js" "$HTTP_PORT" "$OTHER_PORT"
}

# start_listener COMMAND...: starts a target that says nothing when it is ready, and awaits $PORT.
start_listener() {
	start target "$@"
	TARGET=${PID[target]}
	await_port "$PORT"
}

# assert_only_fast SPEC...: the text has a title and "fast" for the one route, and nothing else.
assert_only_fast() {
	start_tool httpsnoop -p "$TARGET" --why
	drive "$@"
	stop_tool
	assert_equal "$(grep -c . <<<"$output")" 2
	assert_output --regexp $'\n  fast[^\n]*$'
}

# assert_ties PREFIX PERCENT [NAME...]: 20 clients ask for PREFIX/NAME, each with a name of its own,
# and the tool attaches while they do. For every request, the service makes $CALLS calls (3) that
# differ and have the name in them. Of the calls of the first 400 requests in the timeline, at least
# that share are nested under their own.
assert_ties() {
	local names=("${@:3}") specs timeline=$BATS_TEST_TMPDIR/timeline.json right
	local total=$((400 * ${CALLS:-3}))

	(($# > 2)) || names=(client{a..t})
	specs=("${names[@]/#/$1/}")
	start clients "$PYTHON" "$WHY_FIXTURES/load.py" "$PORT" "${specs[@]/%/,1,100000}"
	start_tool httpsnoop -p "$TARGET" --why --route "$1/:name" --timeline "$timeline" \
		--server --slower 0 --json
	await_line tool.out '"type": *"request"' 420
	stop_tool
	end_group "${PID[clients]}"
	right=$(jq --arg prefix "$1/" 'map(select(.ph == "b")) | group_by(.id2) | sort_by(.[0].ts) | map(
		(.[].args.url // "" | select(startswith($prefix)) | ltrimstr($prefix)) as $name |
		map(.args.statement // .args.route // "" | select(test("\\b" + $name + "(_|\\b)"; "i"))) |
		unique | length) | .[:400] | add' "$timeline")
	echo "# $1: $right of $total calls are tied to their request" >&3
	((right * 100 >= total * $2)) || fail "under $2% are right"
}
