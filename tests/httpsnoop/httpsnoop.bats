#!/usr/bin/env bats
# What httpsnoop prints, and how it takes its options.

# shellcheck disable=SC2153 # The variables are from httpsnoop.bash.

load ../lib/httpsnoop

# With --hist there is no record to wait for, but Node logs a request after writing its response.
stop_after_logged() {
	await_line node.out '^\{' "$1"
	stop_tool
}

@test "a line for each request, while the connection is still open" {
	trace_node
	start_client "$PORT"
	local port=$REPLY
	get '/a?b=c'
	await_line tool.out GET
	stop_tool
	assert_line -n 0 --regexp '^TIME +PID ROLE +PEER +STATUS +LATENCY METHOD  URL$'
	assert_line -n 1 --regexp \
		"^[0-9:.]{15} +$NODE server 127.0.0.1:$port +200 +[0-9.]+µs GET +/a\?b=c$"
	assert_equal "${#lines[@]}" 2
}

@test "--hist prints a histogram per method and route" {
	trace_node --hist
	fetch "$URL/route1?n=[1-13]"
	fetch --data x "$URL/route1?n=[1-7]"
	stop_after_logged 20
	assert_equal "$(awk '/^@/ { key = $0 } /^\[/ { sub(/ *\|.*/, ""); n[key] += $NF }
		END { for (key in n) print key, n[key] }' <<<"$output" | sort)" \
		$'@us[GET, /route1]: 13\n@us[POST, /route1]: 7'
	refute_output --partial LATENCY
}

@test "ids and words fold, fixed routes and templates stay, and the counts add up" {
	trace_node --hist --json --route '/t/:name'
	fetch "$URL/users/[1-200]" "$URL/o/123e4567-e89b-12d3-a456-426614174[000-099]" \
		"$URL/api/hello.world?[1-50]" "$URL/v2/items?[1-50]" "$URL/u/w[a-y][a-t]" "$URL/t/[a-j][a-j]"
	stop_after_logged 1000
	assert_json 'of("histogram") | map({(.key.route): .count}) | add' '{"/users/:id": 200,
		"/o/:id": 100, "/api/hello.world": 50, "/v2/items": 50, "/u/*": 500, "/t/:name": 100}'
	assert_json 'of("histogram") | map(.key | [.role, .method]) | unique' '[["server", "GET"]]'
}

@test "--slower picks the lines and leaves the histograms whole" {
	trace_node --hist --json --slower 300ms
	fetch "$URL/a?[1-5]" "$URL/slow/300"
	stop_after 1
	assert_json 'of("request") | .[-1].url == "/slow/300" and all(.latency_ns >= 300e6)'
	assert_json 'of("histogram") | map(.count)' '[5, 1]'
	assert_json 'of("histogram")[1].sum == of("request")[-1].latency_ns'
}

@test "no request falls between two intervals" {
	trace_node --json -i 20ms
	fetch "$URL/slow/1?[1-101]"
	stop_after_logged 101
	assert_json 'of("histogram") | [length > 1, (map(.count) | add)]' '[true, 101]'
}

@test "only the headers that are named are shown" {
	trace_node --json --header x-id,Connection --header X-None
	fetch -H 'X-Id: 7' -H 'Cookie: secret' "$URL/"
	stop_after 1
	assert_requests .headers '[[{"x-id": "7", "Connection": "keep-alive", "X-None": null}]]'
	refute_output --partial secret
}

@test "--columns, and --max-events ends the run" {
	trace_node --columns status,route --max-events 2
	fetch "$URL/status/[401-403]"
	collect_tool
	assert_output $'     STATUS ROUTE\n        401 /status/:id\n        402 /status/:id'
}

@test "a URL stays data, and a cut one is marked" {
	trace_node --json
	start text httpsnoop -p "$NODE"
	await_line text.err '^Tracing'
	fetch "$URL/$(printf 'x%.0s' {1..3000})"
	start_client "$PORT"
	ask client 'send GET /\x1b[2J\xff\x00 HTTP/1.1\r\n\r\n'
	stop_after 2
	assert_json 'of("request")[0] | [(.url | length), .truncated]' '[2048, ["url", "route"]]'
	assert_json 'of("request")[1] | [.url, .status]' '["/\u001b[2J\ufffd\u0000", 400]'
	await_line text.out ' /\\x1b\[2J\\xff\\x00$'
}

@test "a wrong call gets one line" {
	assert_error 2 'no target' httpsnoop
	assert_error 2 'source' httpsnoop -p $$ --source pigeon
	assert_error 2 'is no path' httpsnoop -p $$ --route users
	assert_error 2 "no column 'colour'" httpsnoop -p $$ --columns colour
}
