#!/usr/bin/env bats
# What a TLS session learns from its socket: the peer, the arrival of input, the true end of output,
# and aborts. Node and asyncio matter most, because their sessions never touch the socket.
# bats file_tags=alone

# shellcheck disable=SC2016,SC2153,SC2154 # The variables are jq's, or from helpers.bash.

load ../lib/tls

serve_node() {
	serve server node "$TLS/busy.js"
}

serve_asyncio() {
	serve server "$PYTHON" "$TLS/loop.py"
}

start_asyncio_client() {
	start_ready client "$PYTHON" "$TLS/loop.py" "$PEM"
}

# assert_near FILTER NANOSECONDS: within 5%.
assert_near() {
	assert_json "$1"' | if . / $clock | . > 0.95 and . < 1.05 then true else [., $clock] end' true \
		--argjson clock "$2"
}

# Half of the connections predate the run. Each URL holds the ports of both ends.
peers_in_both_roles() {
	"$1"
	start_asyncio_client
	ask client "connect $PORT 15"
	ask client 'ask 1'
	start_tool httpsnoop -p "$SERVER" -p "${PID[client]}" --json
	ask client "connect $PORT 15"
	ask client 'ask 3'
	stop_after 180
	assert_json 'of("request") | tally(.role)' '{"client": 90, "server": 90}'
	assert_json 'of("request") | map(select(
		.peer != "127.0.0.1:" + (.url | split("/"))[if .role == "server" then 1 else 2 end]))' '[]'
	assert_json 'of("request") | all(.role == "client" or .queue_ns != null)'
	assert_all_read
}

@test "30 connections at once each get their own peer, in Node and in asyncio" {
	with_each_hook peers_in_both_roles serve_node
	peers_in_both_roles serve_asyncio
}

# blocked_loop SERVER MODE: three requests wait behind one that blocks the loop.
blocked_loop() {
	local clocks url

	"$1"
	start_tool httpsnoop -p "$SERVER" --json
	clocks=$(node "$TLS/busy.js" "$PEM" "$PORT" "$2" 0:/spin/1200 150:/a 300:/b 450:/c)
	stop_after 5
	for url in /spin/1200 /a /b /c; do
		assert_near "of(\"request\") | map(select(.url == \"$url\").latency_ns) | add" \
			"$(jq ".[\"$url\"]" <<<"$clocks")"
	done
	assert_json 'of("request") | map(select(.queue_ns > 0.8 * .latency_ns and .queue_ns > 5e8).url) | sort' \
		'["/a", "/b", "/c"]'
	assert_all_read
}

@test "a blocked loop: the wait of a kept connection counts, and its idling does not" {
	blocked_loop serve_node kept
	blocked_loop serve_asyncio kept
}

@test "a blocked loop: the wait of the handshake counts" {
	with_each_hook blocked_loop serve_node new
}

@test "a blocked loop: HTTP/2 requests that are read together each have their own arrival" {
	with_each_hook blocked_loop serve_node http2
}

@test "stalled nginx: the wait of the handshake counts" {
	local workers clock

	start_tls_nginx
	mapfile -t workers < <(pgrep -P "$NGINX")
	start_tool httpsnoop -p "$NGINX" --json
	kill -STOP "${workers[@]}"
	start resume sh -c 'sleep 1.2; kill -CONT "$@"' - "${workers[@]}"
	clock=$(curl -s --noproxy '*' --cacert "$PEM" --capath / -o /dev/null -w '%{time_total}' "$URL/")
	stop_after 1
	assert_near 'of("request")[0].queue_ns / 1e9' "$clock"
}

# slow_download SERVER URL
slow_download() {
	local clock

	"$1"
	start_asyncio_client
	start_tool httpsnoop -p "$SERVER" --json
	ask client "download $PORT $2/21000000 21000000"
	clock=$REPLY
	ask client "download $PORT $2/21000000 3000000"
	stop_after 2
	assert_near 'of("request")[0].latency_ns' "$clock"
	assert_requests '.status, .outcome' '[[200, "complete"], [200, "aborted"]]'
	# Up to 4 MB more were in the server's socket.
	assert_json 'of("request")[1].response_bytes | . >= 2.9e6 and . < 7.5e6'
	assert_nothing_lost
}

@test "a response ends when its socket has sent it, and one that is abandoned is aborted" {
	slow_download serve_node /whole
	slow_download serve_asyncio /whole
}

@test "a client's latency starts when its first write begins" {
	serve_asyncio
	start_asyncio_client
	start_tool httpsnoop -p "${PID[client]}" --json
	ask client "upload $PORT 20000000"
	stop_after 1
	assert_near 'of("request")[0].latency_ns' "$REPLY"
	assert_all_read
}

give_up() {
	"$1"
	start_asyncio_client
	start_tool httpsnoop -p "$SERVER" -p "${PID[client]}" --json -l
	ask client "give_up $PORT 20"
	stop_after 40
	assert_json 'of("request") | tally("\(.role) \(.url) \(.outcome) \(.peer != null) \(.latency_ns > 0)")' \
		'{"client /never aborted true true": 20, "server /never aborted true true": 20}'
	assert_json 'of("request_start") | length' 40
	assert_nothing_lost
	assert_no_tls_warning
}

@test "first requests that their clients give up are aborted" {
	give_up serve_node
	give_up serve_asyncio
}

@test "kill -9 of a server aborts its open requests" {
	serve_node
	start_tool httpsnoop -p "$SERVER" --json
	start curl curl --noproxy '*' --http1.1 --cacert "$PEM" -Z --parallel-immediate "$URL/never/[1-10]"
	await_line server.out waiting 10
	kill -KILL "$SERVER"
	collect_tool
	assert_json 'of("request") | tally("\(.outcome) \(.latency_ns > 0)")' '{"aborted true": 10}'
}

@test "a command that times out has its row" {
	local version

	serve_node
	for version in --http1.1 --http2; do
		run -28 --separate-stderr httpsnoop --json -- \
			curl -s --noproxy '*' --cacert "$PEM" "$version" -m 0.5 "$URL/never"
		assert_requests '.outcome, .latency_ns > 1e8, .peer' "[[\"aborted\", true, \"127.0.0.1:$PORT\"]]"
	done
}

@test "TLS on a unix socket, and after a PROXY header" {
	local port

	start_tls_nginx proxy_protocol
	start server node -e 'const pem = fs.readFileSync(process.argv[1]);
		https.createServer({ key: pem, cert: pem }, () => console.log("waiting"))
			.listen(process.argv[2], () => console.log("ready"));' "$PEM" "$BATS_TEST_TMPDIR/node.sock"
	await_line server.out ready
	start_tool httpsnoop -p "$NGINX" -p "${PID[server]}" --json
	port=$(curl -s --noproxy '*' --cacert "$PEM" --haproxy-protocol -o /dev/null -w '%{local_port}' "$URL/a")
	start curl curl --noproxy '*' --cacert "$PEM" --unix-socket "$BATS_TEST_TMPDIR/node.sock" https://127.0.0.1/b
	await_line server.out waiting
	kill "${PID[curl]}"
	stop_after 2
	assert_requests '.url, .outcome, .peer' \
		"[[\"/a\", \"complete\", \"127.0.0.1:$port\"], [\"/b\", \"aborted\", \"unix:$BATS_TEST_TMPDIR/node.sock\"]]"
	assert_no_tls_warning
}
