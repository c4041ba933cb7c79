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
