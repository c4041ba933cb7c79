# For incidents on event loops. Load helpers.bash and incident.bash first.

# shellcheck disable=SC2034,SC2154 # The variables are for the tests, or from helpers.bash.

# Sets $HTTP_PORT and $OTHER_PORT.
start_downstream() {
	HTTP_PORT=$(free_port) OTHER_PORT=$(free_port)
	start_ready downstream node "$WHY_FIXTURES/downstream.js" "$HTTP_PORT" "$OTHER_PORT"
}

# assert_only_fast SPEC...: the text has a title and "fast" for the one route, and nothing else.
assert_only_fast() {
	start_tool httpsnoop -p "$TARGET" --why
	drive "$@"
	stop_tool
	assert_equal "$(grep -c . <<<"$output")" 2
	assert_output --regexp $'\n  fast[^\n]*$'
}

# assert_ties PREFIX PERCENT [REQUESTS]: 20 clients ask for PREFIX/NAME, each with a name of its own.
# For every request, the service makes three calls that end in NAME_0, NAME_1 and NAME_2. At least
# that share of them are nested under their own request in the timeline.
assert_ties() {
	local name specs=() timeline=$BATS_TEST_TMPDIR/timeline.json right total=$((20 * 3 * ${3:-15}))

	for name in {a..t}; do specs+=("$1/$name$name,1,${3:-15}"); done
	start_tool httpsnoop -p "$TARGET" --why --route "$1/:name" --timeline "$timeline"
	drive "${specs[@]}"
	stop_tool
	right=$(jq --arg prefix "$1/" 'map(select(.ph == "b")) | group_by(.id2) | map(
		(.[].args.url // "" | select(startswith($prefix)) | ltrimstr($prefix)) as $name |
		map(.args.statement // .args.route // "" | ascii_downcase | scan($name + "_[0-2]$")) | unique | length) | add' "$timeline")
	echo "# $1: $right of $total calls are tied to their request" >&3
	((right * 100 >= total * $2)) || fail "under $2% are right"
}
