#!/usr/bin/env bats
# httpsnoop hides credentials in every output, unless it is told not to.

# shellcheck disable=SC2153 # The variables are from httpsnoop.bash.

load ../lib/httpsnoop

JWT=eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJib2IifQ.hunter2
TARGETS=(
	'/a?access_token=hunter2&keyword=shoes&X-Amz-Signature=hunter2'
	'http://bob:hunter2@host/b;jsessionid=hunter2?next=%2Fc%3FapiKey%3Dhunter2'
	"/c/$JWT/7"
	'/bot123:hunter2/getMe'
)

# send_all OPTION...: traces one request for each of $TARGETS, and one that stays open.
send_all() {
	local target

	FILES=("$BATS_TEST_TMPDIR"/{timeline.json,tool.prom})
	trace_node -l --slower 0 --header referer,authorization,cookie --timeline "${FILES[0]}" \
		--metrics "${FILES[1]}" "$@"
	start_client "$PORT"
	ask client 'send GET /never?password=hunter2 HTTP/1.1\r\nHost: x\r\n\r\n'
	await_line tool.out /never
	for target in "${TARGETS[@]}"; do
		fetch --request-target "$target" -H 'Referer: https://h/#id_token=hunter2&x=1' \
			-H 'Authorization: Bearer hunter2' -H 'Cookie: a=hunter2' "$URL"
	done
	await_line node.out '^\{' 4
	stop_tool
}

assert_no_leak() {
	refute_regex "$output${stderr?}$(cat "${FILES[@]}")" hunter2
}

@test "by default, secrets are in no row, route, label or timeline" {
	send_all --json
	assert_requests '.url, .route' '[["/a?access_token=*&keyword=shoes&X-Amz-Signature=*", "/a"],
		["http://bob:*@host/b;jsessionid=*?next=%2Fc%3FapiKey%3D*", "/b"],
		["/c/*/7", "/c/:id/:id"], ["/*/getMe", "/:id/getMe"]]'
	assert_json 'of("request") | map(.headers) | unique' \
		'[{"referer": "https://h/#id_token=*&x=1", "authorization": "Bearer *", "cookie": "*"}]'
	assert_json 'of("open_request") | map(.url) | unique' '["/never?password=*"]'
	assert_no_leak
	assert_equal "$(grep -c '_count{.*route="/:id/getMe"} 1$' "${FILES[1]}")" 1
}

@test "--redact hides those and all other values, in text too" {
	send_all --redact
	assert_output --partial '/a?access_token=*&keyword=*&X-Amz-Signature=*'
	assert_output --partial 'http://bob:*@host/b;jsessionid=*?next=*'
	assert_no_leak
}

@test "--reveal hides nothing, and routes stay as they are" {
	send_all --json --reveal
	assert_json 'of("request") | map(.url)' "$(jq -n '$ARGS.positional' --args "${TARGETS[@]}")"
	assert_json 'of("request")[2] | [.route, .headers.cookie]' '["/c/:id/:id", "a=hunter2"]'
	assert_error 2 contradict httpsnoop -p "$NODE" --reveal --redact
}
