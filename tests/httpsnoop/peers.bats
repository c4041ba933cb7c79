#!/usr/bin/env bats
# httpsnoop on the servers of several languages, against what curl, wrk and nginx count.

# shellcheck disable=SC2153,SC2154 # The variables are from httpsnoop.bash.

load ../lib/httpsnoop

setup() {
	require_tracing
	PORT=$(free_port)
	FILES=$BATS_TEST_TMPDIR/files
	mkdir "$FILES"
	printf 'HTTP/1.1 500 Fake\r\n\r\n' >"$FILES/small.txt"
	head -c 300007 /dev/zero >"$FILES/big.txt"
}

# Prints curl's account of each request.
account() {
	curl --silent --show-error --noproxy '*' --output /dev/null --write-out \
		'["%{method}", "%{url}", %{http_code}, %{size_request}, %{size_header}, %{size_download},
		  "127.0.0.1:%{local_port}"]' "$@"
}

agrees_with_curl() {
	local url=http://127.0.0.1:$PORT told

	start_tool httpsnoop -p "${PID[server]}" --json
	told=$(
		account "$url/{small,big,none}.txt?[1-3]"
		account --head "$url/big.txt"
		account --http1.0 "$url/small.txt"
	)
	stop_after 11
	assert_json "of(\"request\") | map([.method, \"$url\" + .url, .status, .request_bytes,
		.response_bytes, .peer, .outcome]) | sort" \
		"$(jq -s 'map(.[:4] + [.[4] + .[5], .[6], "complete"]) | sort' <<<"$told")"
	assert_nothing_lost
}

# Java listens on an IPv6 socket, which await_port does not look for.
answers() {
	fetch "http://127.0.0.1:$PORT/small.txt" 2>/dev/null
}

check_server() {
	start server "$@"
	await answers
	with_each_hook agrees_with_curl
}

@test "Python's http.server" {
	check_server "$PYTHON" -m http.server -b 127.0.0.1 -d "$FILES" "$PORT"
}

@test "WEBrick" {
	check_server ruby -run -e httpd -- --bind-address=127.0.0.1 --port="$PORT" "$FILES"
}

@test "php -S" {
	check_server php -S "127.0.0.1:$PORT" -t "$FILES"
}

@test "Go's net/http" {
	CGO_ENABLED=0 go build -o "$BATS_TEST_TMPDIR/go" "$HTTP/peers/files.go"
	check_server "$BATS_TEST_TMPDIR/go" "$PORT" "$FILES"
}

@test "Java's httpserver" {
	check_server java "$HTTP/peers/Files.java" "$PORT" "$FILES"
}

as_a_reverse_proxy() {
	start_node
	start_nginx
	start_tool httpsnoop -p "$NGINX" --json
	fetch "$URL/proxied/{status/204,status/503,chunks/40,bytes/200003}?[1-5]"
	fetch --data-binary "@$FILES/big.txt" "$URL/proxied/upload"
	stop_after 42
	await has_lines access.log proxied 21
	await_line node.out '^\{' 21
	assert_json 'of("request") | map(select(.role == "server")
		| {method, url, status, request_bytes, response_bytes, peer}) | sort' \
		"$(jq -s sort "$BATS_TEST_TMPDIR/access.log")"
	assert_json 'of("request") | map(select(.role == "client") | {method, url, status}) | sort' \
		"$(grep '^{' "$BATS_TEST_TMPDIR/node.out" | jq -s 'map(del(.ns)) | sort')"
	assert_nothing_lost
}

@test "a reverse proxy agrees with its access log, and with the server behind it" {
	with_each_hook as_a_reverse_proxy
}

under_wrk() {
	start_nginx
	start_tool httpsnoop -p "$NGINX" --json --hist --buffer-size 128M
	wrk -t1 -c16 -d1 "$URL/" >/dev/null
	kill -QUIT "$NGINX"
	collect_tool
	assert_json 'summary | [.events, .lost]' "[$(wc -l <"$BATS_TEST_TMPDIR/access.log"), 0]"
}

@test "under wrk, every request in nginx's log is counted" {
	with_each_hook under_wrk
}

@test "sendfile to a slow client lasts until the last byte, and the first comes early" {
	truncate -s 50M "$FILES/huge"
	start_nginx
	start_client "${URL##*:}"
	start_tool httpsnoop -p "$NGINX" --json
	ask client 'send GET /files/huge HTTP/1.0\r\n\r\n'
	ask client 'stall 0.5'
	ask client drain
	stop_after 1
	assert_requests '.outcome, .response_bytes, .latency_ns >= 5e8, .ttfb_ns < .latency_ns' \
		"[[\"complete\", $REPLY, true, true]]"
}

# With the tool stopped, a copy of the rows would overflow the buffer many times over.
database_is_not_copied() {
	start_tool httpsnoop -p "$POSTGRES" --json --buffer-size 64K
	kill -STOP "$TOOL"
	psql -Atc "select 'GET / HTTP/1.1' from generate_series(1, 100000)" >"$BATS_TEST_TMPDIR/rows"
	kill -CONT "$TOOL"
	stop_tool
	has_lines rows GET 100000
	assert_json summary.events 0
	assert_nothing_lost
}

@test "a database's sockets are dropped in the kernel" {
	start_postgres
	with_each_hook database_is_not_copied
}
