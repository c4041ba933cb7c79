#!/usr/bin/env bats
# --why on an event loop: what does not depend on how busy the machine is. See tests/incidents/ for
# the shares of time.

load ../lib/helpers
load ../lib/incident
load ../lib/loops

setup() {
	require_tracing
	start_downstream
	PORT=$(free_port)
	start_target node "$WHY_FIXTURES/gateway.js" "$PORT" "$HTTP_PORT" "$OTHER_PORT"
}

@test "node: a call that is written on a later tick, and the wait for its pool, have their line" {
	start_tool httpsnoop -p "$TARGET" --why --json --route /tie/:name --route '/now/**'
	drive /tie/{aa,bb,cc,dd,ee,ff,gg},1,23
	stop_tool
	output=$(causes /tie/:name)
	assert_json '.[0] | map(select(.part == "call" or .part == "lock") | [.part, .attribution, .line]) | unique' \
		"$(jq -n --argjson line "$(line_of gateway.js 'ask downstream')" \
			'[["call", "inferred", $line], ["lock", "inferred", $line]]')"
}

@test "node: a wait for a service with an unknown protocol is a call to its peer" {
	stage /legacy,1,13
	output=$(causes /legacy)
	assert_json '.[0] | map(select(.part == "call") | [.call.protocol, .call.peer, .function, .line])' \
		"[[null, \"127.0.0.1:$OTHER_PORT\", \"askLegacy\", $(line_of gateway.js 'unknown protocol')]]"
}

@test "node: even a request that is served in one turn of the loop is not exact" {
	stage /health,1,13
	assert_json 'of("request") | map(.attribution) | [length, unique - ["shared"]]' '[13, ["inferred"]]'
}
