# Helpers for the tests of probesnoop, whose target is fixtures/snoop/hits.c.

load "${BASH_SOURCE[0]%/*}/helpers.bash"

HITS=$FIXTURES/snoop/hits

setup() {
	require_tracing
}

# trace OPTION...: starts the fixture, and probesnoop on it.
trace() {
	start_target "$HITS"
	start_tool probesnoop -p "$TARGET" "$@"
}

# snoop COMMAND OPTION...: a whole run, in which the fixture is given that one command.
snoop() {
	run -0 --separate-stderr timeout "$PATIENCE" probesnoop --json "${@:2}" -- "$HITS" <<<"$1"
}

# assert_args JSON: the arguments of all events, in order.
assert_args() {
	assert_json 'of("event") | map(.args)' "$1"
	assert_nothing_lost
}

# assert_hit NAME JSON: some event of that probe has these among its named arguments.
assert_hit() {
	local named="of(\"event\") | map(select(.name == \"$1\")
		| [.arg_names // [], .args] | transpose | map({(.[0] // \"\"): .[1]}) | add)"

	[[ $(json "$named | any(. + $2 == .)") == true ]] ||
		fail "no $1 with $2 among $(json "$named | .[-20:]")"
}
