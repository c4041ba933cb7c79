#!/usr/bin/env bats
# httpsnoop on the TLS libraries of real servers and clients, against their own accounts.

# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # The variables are jq's, or from helpers.bash.

load ../lib/tls

@test "a Node server that calls a second one, 20 at once" {
	serve back node "$TLS/server.js"
	local back=$PORT
	serve front node "$TLS/server.js"
	start_tool httpsnoop -p "${PID[front]}" --json
	fetch_tls --parallel --parallel-immediate --parallel-max 20 "$URL/via/$back/[1-101]"
	stop_after 202
	assert_json 'of("request") | group_by(.role) | map([length, (map(.url) | unique | length)])' \
		'[[101, 101], [101, 101]]'
	assert_json "$PAIRED"
	assert_json 'of("request") | map(select(.role == "client").peer) | unique' "[\"127.0.0.1:$back\"]"
	assert_json 'of("request") | all(.peer != null)'
	assert_all_read
}

nginx_as_a_proxy() {
	serve back node "$TLS/server.js"
	start_tls_nginx
	head -c 3000017 /dev/zero >"$BATS_TEST_TMPDIR/files/big"
	start_tool httpsnoop -p "$NGINX" --json
	fetch_tls --parallel --parallel-max 10 "$URL/a/[1-199]" "$URL/proxied/[1-31]" "$URL/files/{big,none}"
	await has_lines access.log . 232
	stop_after 263
	assert_json 'of("request") | map(select(.role == "server") |
		{url, status, request_bytes, response_bytes, peer}) | sort_by(.url)' \
		"$(jq -s 'sort_by(.url)' "$BATS_TEST_TMPDIR/access.log")"
	assert_json 'of("request") | map(select(.role == "client")) | tally(.peer)' \
		"{\"127.0.0.1:$PORT\": 31}"
	assert_all_read
}

@test "nginx, also as a reverse proxy, against its access log" {
	with_each_hook nginx_as_a_proxy
}

@test "Python in both roles, with responses that end with the connection" {
	local path accounts=()

	serve server "$PYTHON" "$TLS/peer.py"
	start_ready client "$PYTHON" "$TLS/peer.py" "$PEM" "$PORT"
	start_tool httpsnoop -p "${PID[server]}" -p "${PID[client]}" --json --source tls
	for path in /a /bb /ccc; do
		ask client "$path"
		accounts+=("$REPLY")
	done
	stop_after 6
	assert_json 'of("request") | group_by(.role) | map(map([.request_bytes, .response_bytes, .peer]))' \
		"$(jq -s --arg port "$PORT" '[map(.[2] = "127.0.0.1:\($port)"),
			map(.[2] |= "127.0.0.1:\(.)")]' <<<"${accounts[*]}")"
	assert_all_read
}

@test "curl as the command" {
	serve server node "$TLS/server.js"
	run --separate-stderr httpsnoop --json -- \
		curl -s --noproxy '*' --http1.1 --cacert "$PEM" -o /dev/null "$URL/[1-23]"
	assert_success
	assert_json 'of("request") | tally("\(.role) \(.peer)")' "{\"client 127.0.0.1:$PORT\": 23}"
	assert_equal "${#stderr_lines[@]}" 1
	assert_json "$PAIRED"
	assert_all_read
}

@test "stripped Go in both roles, and a buffer on a stack that moves" {
	CGO_ENABLED=0 GOCACHE=$BUILD/go-cache go build -ldflags='-s -w' -o "$BATS_TEST_TMPDIR/peer" "$TLS/peer.go"
	serve go "$BATS_TEST_TMPDIR/peer"
	start_tool httpsnoop -p "${PID[go]}" --json
	ask go many
	ask go stack
	stop_after 402
	assert_json 'of("request") | tally(.role)' '{"client": 201, "server": 201}'
	assert_json "$PAIRED"
	assert_json 'of("request") | all(.latency_ns > 0 and .peer != null)'
	assert_json 'of("request") | map(select(.role == "client").peer) | unique' "[\"127.0.0.1:$PORT\"]"
	assert_json 'of("request") | map(select(.request_bytes == 28).response_bytes)' "[$REPLY, $REPLY]"
	assert_all_read
}

@test "peeks, partial writes, and an SSL that is cleared and used again" {
	start_target "$FIXTURES/tls/calls" "$PEM"
	start_tool httpsnoop -p "$TARGET" --json
	ask_target 'cut 40000'
	ask_target 'database 500'
	ask_target 'whole 7'
	stop_after 16
	assert_json 'of("request") | tally("\(.url) \(.outcome) \(.request_bytes) \(.response_bytes)")' \
		'{"/cut aborted 21 40043": 2, "/whole complete 23 100043": 14}'
	assert_nothing_lost
}

@test "HTTP/2 inside Node's TLS, and inside curl's" {
	serve server node -e 'const pem = fs.readFileSync(process.argv[1]);
		const server = http2.createSecureServer({ key: pem, cert: pem }, (request, response) =>
			response.writeHead(200 + request.url.slice(1) % 4).end("hello"));
		server.listen(0, "127.0.0.1", () => console.log("ready", server.address().port));'
	start_tool httpsnoop -p "${PID[server]}" --json
	run --separate-stderr httpsnoop --json -- \
		curl -sZ --noproxy '*' --http2 --cacert "$PEM" -o /dev/null "$URL/[1-37]"
	assert_json 'of("request") | tally("\(.role) \(.protocol[:6])")' '{"client HTTP/2": 37}'
	assert_json "$PAIRED"
	stop_after 37
	assert_json 'of("request") | tally("\(.role) \(.protocol[:6])")' '{"server HTTP/2": 37}'
	assert_json "$PAIRED"
	assert_all_read
}

@test "a session that was open before the run" {
	serve server node "$TLS/server.js"
	start client openssl s_client -quiet -CAfile "$PEM" -connect "127.0.0.1:$PORT" -crlf
	tell client $'GET /1 HTTP/1.1\nHost: x\n'
	await_line client.out '^0'
	start_tool httpsnoop -p "${PID[server]}" -p "${PID[client]}" --json
	tell client $'GET /2 HTTP/1.1\nHost: x\n'
	stop_after 2
	assert_json 'of("request") | tally("\(.role) \(.url) \(.status)")' \
		'{"client /2 202": 1, "server /2 202": 1}'
	assert_all_read
}

@test "GnuTLS: wget and git, against nginx's access log" {
	local repository=$BATS_TEST_TMPDIR/files/repository

	start_tls_nginx
	head -c 3000017 /dev/zero >"$BATS_TEST_TMPDIR/files/big"
	git init -q --bare "$repository"
	git -C "$repository" update-server-info
	run --separate-stderr httpsnoop --json -- \
		wget -q --no-proxy --ca-certificate "$PEM" -O /dev/null "$URL"/{1,files/big,2}
	assert_success
	await has_lines access.log . 3
	assert_json 'of("request") | map({url, status, request_bytes, response_bytes})' \
		"$(jq -s 'map(del(.peer))' "$BATS_TEST_TMPDIR/access.log")"
	assert_json 'of("request") | map(.peer) | unique' "[\"${URL#https://}\"]"
	assert_all_read

	: >"$BATS_TEST_TMPDIR/access.log"
	no_proxy='*' GIT_SSL_CAINFO=$PEM GIT_DIR=$repository run --separate-stderr httpsnoop --json -- \
		"$(git --exec-path)/git-remote-https" origin "$URL/files/repository" <<<$'list\n'
	assert_success
	await has_lines access.log . 2
	assert_json 'of("request") | map({url, status, request_bytes, response_bytes})' \
		"$(jq -s 'map(del(.peer))' "$BATS_TEST_TMPDIR/access.log")"
	assert_all_read
}

@test "GnuTLS: corked writes count once" {
	start_tls_nginx
	start_target "$FIXTURES/tls/corked" "${URL##*:}"
	start_tool httpsnoop -p "$TARGET" --json
	ask_target 'get 7'
	stop_after 7
	assert_json 'of("request") | tally("\(.url) \(.request_bytes) \(.peer)")' "{\"/1 28 ${URL#https://}\": 7}"
	assert_all_read
}

@test "BIO_f_ssl: openssl s_server -www" {
	local size

	[[ $HOSTTYPE == x86_64 ]] || skip "BIO_f_ssl is read on x86-64 only"
	PORT=$(free_port)
	start server openssl s_server -www -cert "$PEM" -accept "127.0.0.1:$PORT"
	await_port "$PORT"
	start_tool httpsnoop -p "${PID[server]}" --json
	size=$(curl -s --noproxy '*' --cacert "$PEM" -o /dev/null "https://127.0.0.1:$PORT/[1-3]" \
		-w '[%{size_request}, %{size_header} + %{size_download}, "127.0.0.1:%{local_port}"],')
	stop_after 3
	assert_requests '.request_bytes, .response_bytes, .peer' "$(jq -n "[${size%,}]")"
	assert_all_read
}

@test "Apache's mod_ssl, whose threads take turns on a connection, against its access log" {
	let_others_in
	mkdir "$BATS_TEST_TMPDIR/files"
	head -c 3000017 /dev/zero >"$BATS_TEST_TMPDIR/files/big"
	PORT=$(free_port)
	start apache env PORT="$PORT" PEM="$PEM" apache2 -DFOREGROUND -d "$BATS_TEST_TMPDIR" -f "$TLS/apache.conf"
	await_port "$PORT"
	fetch_tls "https://127.0.0.1:$PORT/first"
	await has_lines access.log first
	start_tool httpsnoop -p "${PID[apache]}" --json
	fetch_tls --parallel --parallel-immediate --parallel-max 10 "https://127.0.0.1:$PORT"/{big,'[1-100]'}
	await has_lines access.log . 102
	stop_after 101
	assert_json 'of("request") | map({url, status, peer}) | sort_by(.url)' \
		"$(jq -s '.[1:] | sort_by(.url)' "$BATS_TEST_TMPDIR/access.log")"
	assert_json 'of("request") | all(.queue_ns != null)'
	assert_all_read
}

@test "responses that are larger than the ring, in chunks and in HTTP/2 frames" {
	local version sizes=()

	serve server node "$TLS/busy.js"
	start_tool httpsnoop -p "$SERVER" --json --buffer-size 2M
	for version in --http1.1 --http2; do
		fetch_tls "$version" "$URL/{whole,chunks}/{5000000,21000000}"
		sizes+=(5 21 5 21)
	done
	stop_after 8
	assert_json 'of("request") | map(.response_bytes / 1e6 | floor) | join(" ")' "\"${sizes[*]}\""
	assert_all_read
}

@test "Java's TLS gets one warning, which names it" {
	serve server node "$TLS/server.js"
	run --separate-stderr httpsnoop --json -- java "$TLS/Client.java" "$PEM.cert" "$PORT"
	assert_success
	assert_equal "$(grep -c ' TLS' <<<"$stderr")" 1
	assert_stderr_matches "because Java's TLS is not read"
	assert_output --partial '"events":0'
}

@test "TLS that cannot be read gets a warning, also beside TLS that can" {
	serve server node "$TLS/server.js"
	start_ready client "$PYTHON" "$TLS/mixed.py" "$PEM" "$PORT"
	start_tool httpsnoop -p "${PID[client]}" --json
	ask client go
	fetch_tls "https://127.0.0.1:$(said client ready)/relayed"
	stop_after 1
	assert_requests '.url, .outcome' '[["/readable", "complete"]]'
	assert_equal "$(grep -c ' TLS' <<<"$stderr")" 1
	assert_stderr_matches 'use TLS, and their requests cannot be seen; only OpenSSL'
}

@test "--source socket says that it does not read TLS" {
	serve server node "$TLS/server.js"
	start_tool httpsnoop -p "$SERVER" --json --source socket
	fetch_tls "$URL/[1-3]"
	stop_tool
	assert_equal "$(grep -c ' TLS' <<<"$stderr")" 1
	assert_stderr_matches 'TLS, which --source socket does not read'
}

@test "no warning for handshakes that fail or lead nowhere, nor for the close of an old session" {
	serve server node "$TLS/server.js"
	start_ready client "$PYTHON" "$TLS/loop.py" "$PEM"
	ask client "connect $PORT 3"
	start_tool httpsnoop -p "$SERVER" -p "${PID[client]}" --json
	ask client "connect $PORT 3"
	run -60 curl -s --noproxy '*' "$URL/"
	openssl s_client -connect "127.0.0.1:$PORT" </dev/null &>/dev/null
	hang_up client
	collect client
	fetch_tls "$URL/1"
	stop_after 1
	assert_all_read
}
