# bats file_tags=alone
# --why on Go, by goroutine. tests/incidents/go.bats has more causes.

load ../lib/helpers
load ../lib/incident
load ../lib/go_shop

setup_file() {
	build_shop
}

setup() {
	require_tracing
	cd "$BATS_TEST_TMPDIR" || return
}

@test "go: requests that share threads each get their own goroutine's waits" {
	start_downstream
	start_shop
	stage /price,4,4 /retry,4,4 /upload,4,2,0,200
	assert_planted /retry sleep retryPayment retry
	assert_planted /upload peer readUpload upload
	assert_planted /price call fetchPrice downstream
	assert_cause_has '[.call.peer, .call.route]' "[\"127.0.0.1:$DOWNSTREAM_PORT\", \"/retry\"]"
}

@test "go: an open request shows where its goroutine is, also one from before the run" {
	local line

	start_shop
	start before "$PYTHON" "$WHY_FIXTURES/load.py" "$PORT" /hang,1,1
	await_line target.out '^hanging'
	start_tool httpsnoop -p "$TARGET" --why --json
	start during "$PYTHON" "$WHY_FIXTURES/load.py" "$PORT" /hang,1,1
	await_line tool.out '"open_request"' 2
	stop_tool
	line=$(line_of shop.go '// hang')
	assert_json 'of("open_request") | map([.route, .part, .function, .line]) | unique' \
		"[[null, \"lock\", \"main.hang\", $line], [\"/hang\", \"lock\", \"main.hang\", $line]]"
}

@test "go: requests that share an HTTP/2 connection each get their own handler's waits" {
	use_http2
	start_downstream
	start_shop shop.pem
	stage /price,4,6 /retry,4,6 /upload,4,3,0,120 /cache,8,10
	assert_planted /retry sleep retryPayment retry
	assert_planted /upload peer readUpload upload
	assert_planted /cache lock updateCache mutex
	assert_planted /price call fetchPrice downstream
	assert_cause_has '[.call.route, .attribution]' '["/retry", "inferred"]'
}

@test "go: an open HTTP/2 request shows where its handler is, among others that come and go" {
	use_http2
	start_shop shop.pem
	start_tool httpsnoop -p "$TARGET" --why --json
	start during "${LOADER[@]}" "$PORT" /hang,1,1 /retry,5,1000,7
	await_line tool.out '"open_request"'
	stop_tool
	assert_json 'of("open_request") | map(select(.route == "/hang") | [.part, .function, .line]) | unique' \
		"[[\"lock\", \"main.hang\", $(line_of shop.go '// hang')]]"
}
