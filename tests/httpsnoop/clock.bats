#!/usr/bin/env bats
# httpsnoop compares its own clock with the kernel's timestamps, also in a time namespace.

# shellcheck disable=SC2153 # The variables are from httpsnoop.bash.

load ../lib/httpsnoop

@test "in a time namespace, an open request has its true age" {
	local began

	require_tracing
	[[ -e /proc/self/ns/time ]] || skip "the kernel has no time namespaces"
	start_node
	start_tool unshare --time --monotonic 86400 --fork httpsnoop -p "$NODE" --json
	start_client "$PORT"
	began=$(date +%s%N)
	ask client 'send GET /never HTTP/1.1\r\nHost: x\r\n\r\n'
	await_line tool.out open_request
	output=$(<"$BATS_TEST_TMPDIR/tool.out")
	assert_json "of(\"open_request\")[0].age_ns | . >= 1e9 and . <= $(($(date +%s%N) - began))"
}
