#!/usr/bin/env bats
# TLS clients that live for milliseconds. Arming them is a race, which an overloaded machine loses.
# bats file_tags=alone

# shellcheck disable=SC2016,SC2154 # The variables are an inner shell's, or from helpers.bash.

load ../lib/tls

@test "a shell loop of curl gives every request with -b, and otherwise says why not" {
	local loop='for i in {1..20}; do curl -s --noproxy "*" --cacert "$1" -o /dev/null "$2/$i"; done' library

	start_tls_nginx
	run --separate-stderr httpsnoop --json -- bash -c "$loop" - "$PEM" "$URL"
	assert_success
	[[ $stderr != *'use TLS'* ]] || fail "$stderr"
	(($(json 'of("request") | map(select(.status == 200)) | length') == 20)) ||
		assert_stderr_matches 'used TLS before its probes were in place'

	library=$(private_copy "$(ldd "$(command -v curl)" | awk '/libssl/ { print $3 }')")
	run --separate-stderr httpsnoop --json -b "$library" -- \
		env LD_PRELOAD="$library" bash -c "$loop" - "$PEM" "$URL"
	assert_json 'of("request") | tally(.status)' '{"200": 20}'
	assert_no_tls_warning
}

@test "each short curl of a shell loop is armed in time" {
	serve back node "$TLS/server.js"
	run -0 --separate-stderr httpsnoop --json -- sh -c \
		'for i in $(seq 20); do curl -s --http1.1 --cacert "$1" -o /dev/null "$2/a/$i"; done' - "$PEM" "$URL"
	assert_stderr_matches '^Tracing .* at [0-9]+ sites'
	assert_json "$PAIRED"
	assert_json 'of("request") | map(.url) | unique | length' 20
}
