#!/usr/bin/env bats
# httpsnoop on the sockets of real servers and clients, against their own accounts.

# shellcheck disable=SC2153,SC2154 # The variables are from httpsnoop.bash.

load ../lib/httpsnoop

setup() {
	require_tracing
}

node_on_one_connection() {
	start_node
	start_tool httpsnoop -p "$NODE" --json
	fetch "$URL/item/[1-97]?q=x" "$URL/status/{204,304,404,503}" "$URL/chunks/50" "$URL/slow/30"
	await_line node.out '^\{' 103
	stop_after 103
	assert_json 'of("request") | map({method, url, status})' \
		"$(grep '^{' "$BATS_TEST_TMPDIR/node.out" | jq -s 'map(del(.ns))')"
	assert_json 'of("request") | map([.role, .pid, .source, .protocol, .tls, .outcome]) | unique' \
		"[[\"server\", $NODE, \"socket\", \"HTTP/1.1\", false, \"complete\"]]"
	assert_json 'of("request") | map(.peer) | unique | length' 1
	assert_json 'of("request") | .[0].route == "/item/:id" and .[-1].latency_ns >= 30e6'
	assert_json 'of("request") | all(.ttfb_ns <= .latency_ns)'
	assert_json '(of("request") | map(.latency_ns) | add) < summary.duration_ns'
	assert_json 'summary.events' 103
	assert_nothing_lost
}

@test "every request of a Node server, as the server counts them" {
	with_each_hook node_on_one_connection
}

nginx_by_its_master() {
	start_nginx
	head -c 3000017 /dev/zero >"$BATS_TEST_TMPDIR/files/big"
	start_tool httpsnoop -p "$NGINX" --json
	fetch --parallel --parallel-immediate --parallel-max 20 "$URL/a/[1-499]" "$URL/files/{big,none}" \
		2>/dev/null
	fetch --head "$URL/files/big"
	fetch --http1.0 "$URL/old"
	await_line tool.out '"type":"request"' 503
	kill -QUIT "$NGINX"
	collect_tool
	assert_json 'of("request") | map({method, url, status, request_bytes, response_bytes, peer})
		| sort' "$(jq -s sort "$BATS_TEST_TMPDIR/access.log")"
	assert_json 'of("request") | map(.pid) | unique | length' 2
	assert_nothing_lost
}

@test "nginx's workers, given the master, agree with its access log to the byte" {
	with_each_hook nginx_by_its_master
}

@test "a proxy shows both roles, and -s and -c choose one" {
	local option

	start_node
	start_nginx
	for option in '-s -c' -s -c; do
		# shellcheck disable=SC2086
		start "tool${option// /}" httpsnoop -p "$NGINX" --json $option
		await_line "tool${option// /}.err" '^Tracing'
	done
	fetch "$URL/proxied/status/418"
	kill -QUIT "$NGINX"
	collect tool-s-c
	assert_json 'of("request") | map([.role, .url, .status]) | sort' \
		'[["client", "/status/418", 418], ["server", "/proxied/status/418", 418]]'
	collect tool-s
	assert_requests .role '[["server"]]'
	collect tool-c
	assert_requests '.role, .peer' "[[\"client\", \"127.0.0.1:$PORT\"]]"
}

@test "a command's requests, with the sizes that curl counts" {
	start_node
	run --separate-stderr httpsnoop --json -- curl -s --noproxy '*' -o /dev/null \
		-w '{"sent":%{size_request},"got":[%{size_header},%{size_download}]}' "$URL/bytes/70001"
	assert_success
	assert_requests '.role, .comm, .status, .request_bytes, .response_bytes' \
		"$(grep -o '{.*}' <<<"$stderr" | jq '[["client", "curl", 200, .sent, (.got | add)]]')"
}

every_kind_of_call() {
	local call expected=

	start_node
	start_client "$PORT"
	start_tool httpsnoop -p "$CLIENT" --json
	for call; do
		ask client "via $call"
		ask client "send GET /chunks/100?$call HTTP/1.1\r\nHost: x\r\n\r\n"
		expected+="[\"/chunks/100?$call\", 200, $REPLY,"
		ask client 'until \r\n0\r\n\r\n'
		expected+="$REPLY],"
	done
	stop_tool
	assert_requests '.url, .status, .request_bytes, .response_bytes' "[${expected%,}]"
	assert_nothing_lost
}

@test "the kind of system call makes no difference, nor does peeking" {
	with_each_hook every_kind_of_call write send writev sendmsg
}

@test "sendmmsg and recvmmsg are read at the exit of the call" {
	PROBEKIT_DISABLE=socket_tracepoints every_kind_of_call sendmmsg write sendmmsg
}

# unseen_call CALL WARNING
unseen_call() {
	start_node
	start_client "$PORT"
	ask client has_io_uring
	[[ $1 != io_uring || $REPLY == True ]] || skip "the kernel refuses io_uring"
	start_tool httpsnoop -p "$CLIENT" --json
	get /before
	ask client "via $1"
	get /unseen
	ask client 'via write'
	get /after
	stop_tool
	assert_stderr_matches "$2"
	assert_requests .url '[["/before"], ["/after"]]'
}

@test "at the socket tracepoints they get a warning with the remedy" {
	require_kernel_type btf_trace_sock_send_length
	unseen_call sendmmsg 'sendmmsg.*PROBEKIT_DISABLE'
}

@test "io_uring gets a warning, and never another call's bytes" {
	with_each_hook unseen_call io_uring io_uring
}

behind_a_balancer() {
	local header

	start_nginx
	start_tool httpsnoop -p "$NGINX" --json
	for header in 'PROXY TCP4 127.0.0.2 127.0.0.1 1 2\r\n' \
		'\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\x7f\0\0\2\x7f\0\0\1\0\n\0\2'; do
		start_client "$BATS_TEST_TMPDIR/proxy.sock"
		ask client "send $header"
		get /first
	done
	stop_after 2
	await has_lines access.log first 2
	assert_json 'of("request") | map({method, url, status, request_bytes, response_bytes})' \
		"$(jq -s 'map(del(.peer))' "$BATS_TEST_TMPDIR/access.log")"
	assert_nothing_lost
}

@test "a PROXY protocol header of either version is no part of the first request" {
	with_each_hook behind_a_balancer
}

@test "pipelining, HEAD, 100 Continue, a byte at a time, and nothing after an upgrade" {
	local host='HTTP/1.1\r\nHost: x\r\n'

	start_node
	start_client "$PORT"
	start_tool httpsnoop -p "$NODE" --json
	ask client "send GET /slow/5 $host\r\nHEAD /bytes/500 $host\r\nGET /c $host\r\n"
	ask client 'until hello\n'
	ask client "send PUT /d ${host}Expect: 100-continue\r\nContent-Length: 22\r\n\r\n"
	ask client 'until Continue\r\n\r\n'
	ask client 'send GET /fake HTTP/1.1\r\n\r\n'
	ask client 'until hello\n'
	ask client "trickle GET /e $host\r\n"
	ask client 'until hello\n'
	ask client "send GET /ws ${host}Connection: upgrade\r\nUpgrade: x\r\n\r\n"
	ask client 'until \r\n\r\n'
	ask client "send GET /fake $host\r\n"
	ask client 'until \r\n\r\n'
	stop_tool
	assert_requests '.method, .url, .status' '[["GET", "/slow/5", 200], ["HEAD", "/bytes/500", 200],
		["GET", "/c", 200], ["PUT", "/d", 200], ["GET", "/e", 200], ["GET", "/ws", 101]]'
	assert_nothing_lost
}

hang_up_on() {
	start_node "$1"
	start_client "${2:-$PORT}"
	start_tool httpsnoop -p "$NODE" --json --hist --slower 0
	get /first
	ask client 'send GET /never HTTP/1.1\r\nHost: x\r\n\r\n'
	await_line node.out '^waiting'
	ask client close
	stop_after 2
	assert_requests '.url, .status, .outcome' '[["/first", 200, "complete"], ["/never", null, "aborted"]]'
	assert_json 'of("histogram") | map([.key.route, .count])' '[["/first", 1]]'
	assert_stderr_matches 'left out of the histograms: 1 request '
}

@test "a client that hangs up leaves a record with no status, outside the histogram" {
	with_each_hook hang_up_on 127.0.0.1
}

@test "so does one on a unix socket, whose close no hook reports" {
	hang_up_on "$BATS_TEST_TMPDIR/s" "$BATS_TEST_TMPDIR/s"
	assert_json 'of("request")[0].peer' "\"unix:$BATS_TEST_TMPDIR/s\""
}

@test "IPv6 peers" {
	grep -q '^0\{31\}1 ' /proc/net/if_inet6 || skip "the kernel has no IPv6 on loopback"
	start_node ::1
	start_client "::1:$PORT"
	local port=$REPLY
	start_tool httpsnoop -p "$NODE" --json
	get /
	stop_after 1
	assert_requests .peer "[[\"[::1]:$port\"]]"
}

body_until_close() {
	start_node
	start_client "$PORT"
	start_tool httpsnoop -p "$NODE,$CLIENT" --json
	ask client 'send GET /chunks/30 HTTP/1.0\r\n\r\n'
	ask client drain
	stop_after 2
	assert_json 'of("request") | map([.role, .outcome, .protocol, .response_bytes]) | sort' \
		"[[\"client\", \"complete\", \"HTTP/1.0\", $REPLY],
		  [\"server\", \"complete\", \"HTTP/1.0\", $REPLY]]"
}

@test "a body that the close ends, from both sides" {
	with_each_hook body_until_close
}

@test "starting in the middle of a body invents nothing" {
	start_node
	start_client "$PORT"
	start_tool httpsnoop -p "$NODE" --json
	get /before
	stop_after 1
	ask client 'send POST /upload HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 44\r\n\r\n'
	ask client 'until Continue\r\n\r\n'
	start_tool httpsnoop -p "$NODE" --json
	ask client 'send GET /fake HTTP/1.1\r\n\r\nGET /fake HTTP/1.1\r\n\r\n'
	ask client 'until hello\n'
	get /after
	stop_after 1
	assert_requests .url '[["/after"]]'
}

@test "a body far larger than the buffer has its exact size" {
	start_node
	start_client "$PORT"
	start_tool httpsnoop -p "$NODE" --json --buffer-size 1M
	ask client 'send GET /bytes/100000007 HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n'
	ask client drain
	stop_after 1
	assert_requests '.outcome, .response_bytes' "[[\"complete\", $REPLY]]"
}

@test "what overflows the buffer is counted, and the next request is found" {
	start_node
	start_client "$PORT"
	start_tool httpsnoop -p "$NODE" --json --buffer-size 64K
	kill -STOP "$TOOL"
	get /0
	fetch "$URL/status/[400-999]"
	get /missed
	kill -CONT "$TOOL"
	await_line tool.err 'events are being lost'
	get /last
	await_line tool.out /last
	stop_tool
	assert_json 'summary.lost > 0'
	assert_json 'of("request") | map(select(.outcome == "complete") | select(.url | test("status"))
		| .url == "/status/\(.status)") | length > 0 and all'
	assert_json 'of("request") | all(.outcome != "aborted")'
}

@test "only the chosen process is traced" {
	start_node
	start_nginx
	start_tool httpsnoop -p "$NODE" --json
	fetch "$URL/nginx" "http://127.0.0.1:$PORT/node"
	stop_after 1
	assert_requests .url '[["/node"]]'
}

@test "a TLS hello to a server without TLS gets no record and no warning" {
	start_node
	start_tool httpsnoop -p "$NODE" --json
	run fetch "https://127.0.0.1:$PORT/"
	assert_failure
	stop_tool
	[[ $stderr != *' TLS'* ]] || fail "$stderr"
	assert_json 'summary.events' 0
}
