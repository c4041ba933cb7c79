#!/usr/bin/env bats
# httpsnoop on PHP-FPM and on the nginx in front of it, checked against the logs of both.

load ../lib/httpsnoop

FASTCGI=$ROOT/tests/fixtures/fastcgi

setup() {
	require_tracing
	FIFO=$BATS_TEST_TMPDIR/fifo
	mkfifo "$FIFO"
}

# start_site tcp|unix [WORKERS]: sets $FPM, $NGINX (both masters) and $URL.
start_site() {
	local directory=$BATS_TEST_TMPDIR port address upstream

	port=$(free_port)
	address=$directory/fpm.sock upstream=unix:$address
	[[ $1 == unix ]] || address=127.0.0.1:$(free_port) upstream=$address
	rm -f "$directory"/{fpm,access}.log "$FIFO.waiting"
	printf '%s\n' 'error_log = /proc/self/fd/2' '[www]' "listen = $address" 'pm = static' \
		"pm.max_children = ${2:-2}" "access.log = $directory/fpm.log" \
		'access.format = "%m %{REQUEST_URI}e %s %p"' >"$directory/fpm.conf"
	start fpm /usr/sbin/php-fpm[0-9]* -F -O -R -y "$directory/fpm.conf"
	sed "s|@PORT@|$port|; s|@UPSTREAM@|$upstream|; s|@SCRIPT@|$FASTCGI/app.php|" \
		"$FASTCGI/nginx.conf" >"$directory/nginx.conf"
	start nginx nginx -e stderr -p "$directory" -c nginx.conf
	await_line fpm.err 'ready to handle connections'
	await_line nginx.err 'start worker process [0-9]'
	FPM=${PID[fpm]} NGINX=${PID[nginx]} URL=http://127.0.0.1:$port
}

# browse PREFIX: 23 requests of all kinds.
browse() {
	head -c 300000 /dev/zero >"$BATS_TEST_TMPDIR/body"
	fetch "$URL$1/page/[1-13]" "$URL$1/?status="{201,302,404,503} "$URL$1/?log" "$URL$1/?size=1000000"
	fetch --data a=b "$URL$1/form" "$URL$1/form?status=400"
	fetch -X PUT -H Expect: --data-binary "@$BATS_TEST_TMPDIR/body" "$URL$1/upload"
	fetch -X DELETE "$URL$1/last"
}

# assert_logged ROLE [SKIPPED]: the rows are the lines of both logs, after that many.
assert_logged() {
	local rows="of(\"request\") | map(select(.role == \"$1\" and .protocol == \"FastCGI\"))"
	local first=$((${2:-0} + 1))

	assert_json "$rows"' | map("\(.method) \(.url) \(.status)") | sort' \
		"$(tail -n +$first "$BATS_TEST_TMPDIR/fpm.log" | jq -Rn '[inputs | sub(" [0-9]+$"; "")] | sort')"
	# The empty record that ends a request's body is not counted.
	assert_json "$rows"' | map({url, sent: (.request_bytes + 8), received: .response_bytes}) | sort_by(.url)' \
		"$(tail -n +$first "$BATS_TEST_TMPDIR/access.log" | jq -s 'sort_by(.url)')"
	assert_json "$rows"' | all(.outcome == "complete" and .ttfb_ns <= .latency_ns and .ttfb_ns > 0)'
}

await_logs() {
	await has_lines fpm.log . "$1"
	await has_lines access.log . "$1"
}

wake() {
	echo >"$FIFO"
}

@test "PHP-FPM's requests, and those that nginx makes, over TCP and unix" {
	local transport

	for transport in tcp unix; do
		start_site $transport
		start_tool httpsnoop -p "$FPM,$NGINX" --json
		browse ''
		browse /kept
		await_logs 46
		stop_after $((3 * 46))
		assert_logged server
		assert_logged client
		assert_json 'of("request") | map(select(.protocol == "FastCGI" and .role == "server")) |
			all(.queue_ns > 0 and .queue_ns < .latency_ns), (map("\(.url) \(.pid)") | sort)' \
			"true $(jq -Rn '[inputs | split(" ") | "\(.[1]) \(.[3])"] | sort' "$BATS_TEST_TMPDIR/fpm.log")"
		assert_nothing_lost
		run -1 grep '^httpsnoop:' "$BATS_TEST_TMPDIR/tool.err"
	done
}

@test "a kept connection is joined late, in both roles" {
	local transport

	for transport in tcp unix; do
		start_site $transport
		fetch "$URL/kept/before"
		await_logs 1
		start_tool httpsnoop -p "$FPM,$NGINX" --json
		browse /kept
		await_logs 24
		stop_after $((3 * 23))
		assert_logged server 1
		assert_logged client 1
		assert_json 'of("open_request")' '[]'
		assert_nothing_lost
	done
}

@test "--header reads both sides, and credentials are hidden" {
	start_site unix
	start_tool httpsnoop -p "$FPM" --json --header x-request-id,content-type,x-answer,authorization,cookie
	fetch -H 'X-Request-Id: 7' -u me:hunter2 -b id=hunter2 --data a=hunter2 "$URL/users/17?token=hunter2"
	stop_after 1
	assert_requests '.url, .route, .headers' '[["/users/17?token=*", "/users/:id", {"x-request-id": "7",
		"content-type": "application/x-www-form-urlencoded", "x-answer": "42",
		"authorization": "Basic *", "cookie": "*"}]]'
}

@test "with every worker busy, one request is open and the next waits in the queue" {
	local transport

	for transport in tcp unix; do
		start_site $transport 1
		start_tool httpsnoop -p "$FPM" --json
		start slow curl -s --noproxy '*' "$URL/slow?wait=$FIFO"
		await test -e "$FIFO.waiting"
		start queued curl -s --noproxy '*' "$URL/queued"
		await_line tool.out open_request 2
		wake
		stop_after 2
		assert_json 'of("open_request") | map(.method) | sort' '[null, "GET"]'
		assert_requests '.route, .status, .latency_ns >= 1e9, .queue_ns >= 1e9' \
			'[["/slow", 200, true, false], ["/queued", 200, true, true]]'
		assert_nothing_lost
	done
}

@test "a request that was stuck before the run is open, and then ends" {
	local transport

	for transport in tcp unix; do
		start_site $transport
		start slow curl -s --noproxy '*' "$URL/slow?status=504&wait=$FIFO"
		await test -e "$FIFO.waiting"
		start_tool httpsnoop -p "$FPM" --json
		await_line tool.out open_request
		wake
		stop_after 1
		assert_requests '.url, .status, .outcome' '[[null, 504, "complete"]]'
		assert_json 'map(.type)' '["open_request", "request", "summary"]'
	done
}

@test "a request whose worker dies is aborted" {
	start_site tcp
	start_tool httpsnoop -p "$FPM,$NGINX" --json
	fetch "$URL/?die"
	stop_after 3
	assert_json 'of("request") | map([.protocol, .role, .status, .outcome]) | sort' '[
		["FastCGI", "client", null, "aborted"], ["FastCGI", "server", null, "aborted"],
		["HTTP/1.1", "server", 502, "complete"]]'
}
