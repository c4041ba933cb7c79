#!/usr/bin/env bats
# httpsnoop on HTTP/2 and gRPC, against the peers' own accounts.

# shellcheck disable=SC2153,SC2154 # The variables are from httpsnoop.bash.

load ../lib/httpsnoop

setup_file() {
	make_certificate
}

setup() {
	require_tracing
}

start_grpc() {
	start_server server "$PYTHON" "$HTTP/grpc_peer.py" server
	start_ready client "$PYTHON" "$HTTP/grpc_peer.py" client "$PORT"
}

# assert_account NAME: the requests are those that it printed, in any order.
assert_account() {
	assert_json 'of("request") | map({method, url, status}) | sort' \
		"$(grep '^{' "$BATS_TEST_TMPDIR/$1.out" | jq -s sort)"
}

# frame_bytes send|recv: what the frames of messages took, by the log of `nghttp -v` on stdin.
frame_bytes() {
	sed -nE "s/.* $1 (HEADERS|DATA) frame <length=([0-9]+),.*/\2/p" | jq -s 'map(. + 9) | add'
}

concurrent_streams() {
	start_server server node "$HTTP/http2.js" server
	start_tool httpsnoop -p "$SERVER" --json --header x-sum
	nghttp -n "$URL"/{slow/50,item/{1..97},status/{404,503},hints,trailers,push,big/3000017}
	stop_after 105
	assert_account server
	assert_json 'of("request") | map([.role, .protocol, .outcome, .grpc_status]) | unique' \
		'[["server", "HTTP/2", "complete", null]]'
	assert_json 'of("request") | map(select(.url == "/slow/50"))[0].latency_ns >= 49e6'
	assert_json 'of("request") | map(select(.headers["x-sum"] == "42").url)' '["/trailers"]'
	assert_nothing_lost
}

@test "concurrent streams of a Node server, with a 1xx, trailers and a push" {
	with_each_hook concurrent_streams
}

@test "sizes are those of nghttp's frames, padding included" {
	local log

	start_server server node "$HTTP/http2.js" server
	head -c 100003 /dev/zero >"$BATS_TEST_TMPDIR/body"
	start_tool httpsnoop -p "$SERVER" --json
	log=$(nghttp -nv --padding 77 -d "$BATS_TEST_TMPDIR/body" "$URL/big/1000003")
	stop_after 1
	assert_requests '.method, .request_bytes, .response_bytes' \
		"[[\"POST\", $(frame_bytes send <<<"$log"), $(frame_bytes recv <<<"$log")]]"
}

@test "continuation frames, a table of another size, and a reset" {
	start_server server node "$HTTP/http2.js" server
	start_tool httpsnoop -p "$SERVER" --json --header host
	nghttp -n --continuation "$URL/long"
	nghttp -n --header-table-size 0 --encoder-header-table-size 100 -m 2 "$URL/status/418"
	nghttp -n "$URL/reset" 2>/dev/null
	stop_after 4
	assert_requests '.url, .status, .outcome' '[["/long", 200, "complete"],
		["/status/418", 418, "complete"], ["/status/418", 418, "complete"],
		["/reset", null, "aborted"]]'
	assert_json 'of("request") | map(.headers.host) | unique' "[\"127.0.0.1:$PORT\"]"
	assert_nothing_lost
}

@test "a Node client" {
	start_server server node "$HTTP/http2.js" server
	start_ready client node "$HTTP/http2.js" client "$URL"
	start_tool httpsnoop -p "${PID[client]}" --json
	ask client "$(echo /item/{1..51} /status/500 /big/500009)"
	stop_after 53
	assert_account client
	assert_json 'of("request") | map([.role, .peer]) | unique' "[[\"client\", \"127.0.0.1:$PORT\"]]"
	assert_nothing_lost
}

@test "nginx, against its access log" {
	start_nginx http2
	head -c 3000017 /dev/zero >"$BATS_TEST_TMPDIR/files/big"
	start_tool httpsnoop -p "$NGINX" --json
	nghttp -n "$URL"/{a/{1..208},files/{big,none}}
	fetch --http2-prior-knowledge "$URL/curl"
	await has_lines access.log '^\{' 211
	stop_after 211
	assert_json 'of("request") | map({method, url, status, peer, response_bytes}) | sort' \
		"$(jq -s 'map(del(.request_bytes)) | sort' "$BATS_TEST_TMPDIR/access.log")"
	assert_nothing_lost
}

@test "an upgrade to h2c is one request, with the status that HTTP/2 brings" {
	start_server server "$PYTHON" "$HTTP/h2c.py"
	start_tool httpsnoop -p "$SERVER" --json
	run curl --silent --noproxy '*' --http2 --write-out '%{http_version} %{http_code}' "$URL/up"
	assert_output '2 404'
	stop_after 1
	assert_requests '.method, .url, .status, .protocol, .outcome' \
		'[["GET", "/up", 404, "HTTP/2", "complete"]]'
	assert_nothing_lost
}

@test "gRPC statuses, in both roles" {
	local role calls='[["/pk.Test/One", 200, 0], ["/pk.Test/Fail5", 200, 5],
		["/pk.Test/Many", 200, 0], ["/pk.Test/Fail14", 200, 14], ["/pk.Test/One", 200, 0]]'

	start_grpc
	start_tool httpsnoop -p "$SERVER,${PID[client]}" --json
	ask client "$(echo /pk.Test/{One,Fail5,Many,Fail14,One})"
	assert_equal "$REPLY" '[0, 5, 0, 14, 0]'
	stop_after 10
	for role in server client; do
		assert_json "of(\"request\") | map(select(.role == \"$role\")
			| [.url, .status, .grpc_status]) | sort" "$(jq sort <<<"$calls")"
	done
	assert_nothing_lost
}

@test "text shows a gRPC status beside HTTP's" {
	start_grpc
	start_tool httpsnoop -p "$SERVER"
	ask client /pk.Test/Fail14
	await_line tool.out Fail14
	stop_tool
	assert_line --regexp ' 200/14 .* POST +/pk.Test/Fail14$'
}

@test "after a late attach, a path that was sent before it is unknown, and a new one is known" {
	start_grpc
	ask client /a
	start_tool httpsnoop -p "$SERVER" --json
	ask client '/a /a /b /b'
	stop_after 4
	assert_requests '.method, .url, .status' \
		'[["POST", null, 200], ["POST", null, 200], ["POST", "/b", 200], ["POST", "/b", 200]]'
	assert_json 'of("request") | all(.joined_late)'
	assert_equal "$(grep -c 'some URLs or statuses are unknown.*reconnect' <<<"$stderr")" 1
	assert_nothing_lost
}

@test "Node over TLS, in both roles" {
	start_server server node "$HTTP/http2.js" server "$PEM"
	start_ready client node "$HTTP/http2.js" client "https://127.0.0.1:$PORT"
	start_tool httpsnoop -p "$SERVER,${PID[client]}" --json
	ask client "$(echo /item/{1..51} /status/500 /big/500009)"
	stop_after 106
	assert_json 'of("request") | map({method, url, status}) | sort' \
		"$(grep -h '^{' "$BATS_TEST_TMPDIR"/{server,client}.out | jq -s sort)"
	assert_json 'of("request") | map([.protocol, .tls, .outcome]) | unique' \
		'[["HTTP/2", true, "complete"]]'
	assert_nothing_lost
}

@test "nginx over TLS, with curl as the client" {
	start_tls_nginx http2
	start_tool httpsnoop -p "$NGINX" --json
	fetch --no-progress-meter --http2 --cacert "$PEM" --parallel "$URL/a/[1-101]"
	await has_lines access.log . 101
	stop_after 101
	assert_json 'of("request") | map({url, status, peer, response_bytes}) | sort' \
		"$(jq -s 'map(del(.request_bytes)) | sort' "$BATS_TEST_TMPDIR/access.log")"
	assert_json 'of("request") | map([.protocol, .tls]) | unique' '[["HTTP/2", true]]'
	assert_nothing_lost
}

@test "Go over TLS in both roles, joined late" {
	CGO_ENABLED=0 GOCACHE=$BUILD/go-cache go build -o "$BATS_TEST_TMPDIR/peer" "$HTTP/http2.go"
	start_target "$BATS_TEST_TMPDIR/peer"
	ask_target /a
	start_tool httpsnoop -p "$TARGET" --json
	# Each side already waits inside Read, where no probe saw its buffer, so one request is missed.
	ask_target /a
	ask_target /a
	ask_target "$(echo /b/{1..53})"
	stop_after 108
	assert_json 'of("request") | group_by(.role) | map(map(.url) | sort) | unique' \
		"$(jq -n '[[null, "/b/\(range(1; 54))"] | sort]')"
	assert_json 'of("request") | all(.status == 200 + (.url | length) % 2 and .outcome == "complete")'
	assert_json 'summary | [.lost, .unpaired]' '[0, 2]'
}

@test "--top counts a failed gRPC call as an error" {
	start_grpc
	start_tool httpsnoop -p "${PID[client]}" --json --top -i 1h
	ask client "$(echo /pk.Test/{One,Fail5,Fail14,One})"
	stop_tool
	assert_json 'of("route") | [(map(.count) | add), (map(.errors) | add)]' '[4, 2]'
}
