#!/usr/bin/env bats
# httpsnoop on the TLS libraries of real servers and clients, against their own accounts.

# shellcheck disable=SC2016,SC2154 # The variables are jq's, or from helpers.bash.

load ../lib/httpsnoop

TLS=$ROOT/tests/fixtures/tls
# The servers choose a status by the number that ends the URL.
PAIRED='of("request") | all(.status == 200 + (.url | split("/")[-1] | tonumber) % 4)'

setup_file() {
	make_certificate
}

setup() {
	require_tracing
}

# serve NAME COMMAND...: sets $PORT and $URL.
serve() {
	start_server "$@" "$PEM"
	URL=${URL/http/https}
}

fetch_tls() {
	fetch --no-progress-meter --http1.1 --cacert "$PEM" "$@"
}

assert_all_read() {
	assert_json 'of("request") | map([.source, .tls, .outcome]) | unique' '[["tls", true, "complete"]]'
	assert_nothing_lost
	[[ $stderr != *'use TLS'* ]] || fail "$stderr"
}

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
	assert_json 'of("request") | map(.peer) | unique' '[null]'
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

@test "Java's TLS gets one warning" {
	serve server node "$TLS/server.js"
	run --separate-stderr httpsnoop --json -- java "$TLS/Client.java" "$PORT"
	assert_success
	assert_equal "$(grep -c 'use TLS' <<<"$stderr")" 1
	assert_output --partial '"events":0'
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
