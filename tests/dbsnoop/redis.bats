#!/usr/bin/env bats
# dbsnoop on a real Redis server and real clients. The counts are checked against the server's own.

load ../lib/httpsnoop
load ../lib/redis

COUNTS='of("query") | tally(.statement | rtrimstr(" ?"))'

setup_file() {
	make_certificate
}

setup() {
	require_tracing
	start_tls_redis "$PEM"
}

# trace PIDS [OPTION...]: the server's counts start anew, with this one reset.
trace() {
	redis CONFIG RESETSTAT
	start_tool dbsnoop --json -p "$@"
}

stop_after_queries() {
	await_line tool.out '"type":"query"' "$1"
	stop_tool
}

# assert_counted ROLE: the rows are the commands that the server has counted. Stops the tool first.
assert_counted() {
	local counts

	counts=$(redis_command_counts | jq -c --arg role "$1" \
		'del(."CONFIG RESETSTAT") | if $role == "server" then .INFO += 1 else . end')
	[[ ! ${PID[tool]:-} ]] || stop_after_queries "$(jq add <<<"$counts")"
	assert_json "$COUNTS" "$counts"
	assert_json 'of("query") | map([.role, .protocol, .outcome]) | unique' "[[\"$1\", \"redis\", \"complete\"]]"
	assert_nothing_lost
	refute_output --partial secret
}

# run_client COMMAND...: traces it from its start.
run_client() {
	redis CONFIG RESETSTAT
	run -0 --separate-stderr dbsnoop --json -o "$BATS_TEST_TMPDIR/rows" -- "$@"
	output=$(<"$BATS_TEST_TMPDIR/rows")
}

# start_python URL...: with a connection to each.
start_python() {
	start_target "$PYTHON" "$ROOT/tests/fixtures/redis/client.py" "$@"
}

# send COMMAND...: inline and then QUIT, on a connection that is read until the server closes it.
send() {
	local fd

	printf '%s\r\n' "$@" QUIT >"$BATS_TEST_TMPDIR/inline"
	exec {fd}<>"/dev/tcp/127.0.0.1/$REDIS_PORT"
	cat "$BATS_TEST_TMPDIR/inline" >&"$fd"
	cat <&"$fd" >/dev/null
	exec {fd}>&-
}

is_blocked() {
	[[ $(redis INFO clients) == *blocked_clients:1* ]]
}

@test "a server's commands over TCP, unix and TLS, pipelined, inline and joined late" {
	start_python "unix://$REDIS_SOCKET"
	trace "$REDIS"
	redis-benchmark -p "$REDIS_PORT" -c 5 -n 101 -t ping,set,get,lpush,spop,zadd,mset >/dev/null
	redis-benchmark -s "$REDIS_SOCKET" -c 3 -n 210 -P 7 -t ping_inline,hset,lrange_100 >/dev/null
	redis-benchmark -p "$REDIS_TLS_PORT" --tls --insecure -c 2 -n 103 -t incr >/dev/null
	ask_target 'transaction lookups large subscription'
	send 'HELLO 3' 'DEBUG PROTOCOL '{attrib,bignum,double,map,null,push,set,true,verbatim}
	assert_counted server
	assert_json 'of("query") | map(select(.statement == "INCR ?")) | [length, all(.tls)]' '[103, true]'
	assert_json 'of("query") | map(select(.statement == "LRANGE ?").rows) | unique' '[100, 211]'
	assert_json 'of("query") | all(.status == "ok" and .latency_ns > 0)'
	assert_json 'of("query") | map(select(.statement == "MSET ?")) | all(.queue_ns <= .latency_ns and .queue_ns > 0)'
}

@test "redis-benchmark's pipelines" {
	run_client redis-benchmark -p "$REDIS_PORT" -c 3 -n 330 -P 11 -t ping,set,get,mset
	assert_counted client
}

@test "redis-cli in RESP3, with pushes and errors" {
	printf '%s\n' 'CLIENT TRACKING on' 'HSET secret a 1 b 2' 'HGETALL secret' 'DEL secret' \
		'DEBUG PROTOCOL push' 'GET secret' 'SADD secret a' 'GET secret' 'GET' >"$BATS_TEST_TMPDIR/commands"
	run_client redis-cli -3 -s "$REDIS_SOCKET" <"$BATS_TEST_TMPDIR/commands"
	assert_counted client
	assert_json 'of("query")[-7:] | map([.status, .rows])' '[["ok", 2], ["ok", null], ["ok", 1],
		["ok", 0], ["ok", null], ["WRONGTYPE", null], ["ERR", null]]'
}

@test "redis-py, joined late over TCP, unix and TLS" {
	start_python "redis://127.0.0.1:$REDIS_PORT" "unix://$REDIS_SOCKET" \
		"rediss://127.0.0.1:$REDIS_TLS_PORT?ssl_cert_reqs=none"
	trace "$TARGET"
	ask_target 'lookups transaction large subscription'
	assert_counted client
	assert_json 'of("query") | map(select(.statement == "EXEC") | [.rows, .tls])' \
		'[[211, false], [211, false], [211, true]]'
	assert_json 'of("query") | map(select(.statement == "GET ?")) | tally(.rows)' '{"0": 159, "1": 3}'
}

@test "a connection's first command may be an unknown one" {
	run_client redis-cli -p "$REDIS_PORT" secret
	assert_json 'of("query") | map([.statement, .status])' '[["?", "ERR"]]'
}

@test "a blocking command lasts until another client wakes it" {
	start_python "redis://127.0.0.1:$REDIS_PORT"
	trace "$REDIS"
	tell target block
	await is_blocked
	redis DEBUG SLEEP 0.2
	redis LPUSH secret:queue secret
	await_line tool.out '"type":"query".*BLPOP'
	stop_tool
	assert_json 'of("query") | map(select(.statement == "BLPOP ?") | [.status, .rows, .latency_ns >= 2e8])' \
		'[["ok", 2, true]]'
}

@test "MONITOR's feed and commands without replies shift no pair" {
	trace "$REDIS"
	start monitor redis-cli -s "$REDIS_SOCKET" MONITOR
	await_line monitor.out OK
	send 'CLIENT REPLY OFF' 'SET secret 1' 'CLIENT REPLY ON' 'LPOP secret' 'CLIENT REPLY SKIP' \
		'GET none' 'GET secret'
	await_line monitor.out '"GET" "secret"'
	assert_counted server
	assert_json 'of("query") | map(select(.statement | test("^(CL|[GS]ET|LPOP)")) |
		[.statement, .status, .rows, .latency_ns != null]) | sort' '[
		["CLIENT REPLY ?", null, null, false], ["CLIENT REPLY ?", null, null, false],
		["CLIENT REPLY ?", "ok", null, true], ["GET ?", null, null, false], ["GET ?", "ok", 1, true],
		["LPOP ?", "WRONGTYPE", null, true], ["SET ?", null, null, false]]'
}

@test "every command that the server lists has its name" {
	local names

	mapfile -t names < <(redis COMMAND LIST | tr 'a-z|' 'A-Z ' | grep -vxE 'P?SYNC|REPLCONF|QUIT|RESET')
	trace "$REDIS"
	redis ACL SETUSER default -@all +quit
	send "${names[@]}"
	stop_after_queries $((${#names[@]} + 2))
	assert_json 'of("query") | map(select(.peer | startswith("127")).statement)' \
		"$(printf '%s\n' "${names[@]}" QUIT | jq -Rn '[inputs]')"
}

@test "--reveal shows keys and values, but no password" {
	trace "$REDIS" --reveal
	redis SET key 'a value'
	redis ACL SETUSER me on '>secret' +@all
	redis --user me --pass secret --no-auth-warning HELLO 2 AUTH me secret
	redis CONFIG SET hz 10 requirepass secret
	stop_after_queries 5
	assert_json 'of("query") | map(.statement) | sort' \
		'["ACL SETUSER ?", "AUTH ?", "CONFIG SET hz 10 requirepass ?", "HELLO 2 AUTH ?", "SET key \"a value\""]'
}

@test "an inline GET is not HTTP, and HTTP's GET is not Redis" {
	start_nginx
	start http httpsnoop --json -p "$REDIS,$NGINX"
	trace "$REDIS,$NGINX"
	await_line http.err '^Tracing'
	send 'GET key'
	send 'PING' 'GET /key'
	fetch "$URL/key"
	await_line http.out '"type":"request"'
	stop_after_queries 5
	assert_json "$COUNTS" '{"GET": 2, "PING": 1, "QUIT": 2}'
	assert_nothing_lost
	kill -INT "${PID[http]}"
	collect http
	assert_json 'map(select(.type != "summary") | [.type, .url, .status])' '[["request", "/key", 200]]'
	assert_nothing_lost
}
