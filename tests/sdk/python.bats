# The Python binding, as pip installs it.

load ../lib/helpers

PROGRAMS=$ROOT/tests/fixtures/sdk_python

setup_file() {
	export PYTHONPATH=$BATS_FILE_TMPDIR/site
	"$PROGRAMS/install" "$BUILD" "$PYTHONPATH"
}

@test "bad names and types are errors, and a provider lives as long as its probes" {
	run "$PYTHON" "$PROGRAMS/behaviour.py"
	assert_success
	assert_line --partial 'Ran 6 tests'
}

@test "a program goes on where the extension cannot load" {
	cp -r "$PYTHONPATH" "$BATS_TEST_TMPDIR/site"
	truncate -s 0 "$BATS_TEST_TMPDIR"/site/probekit/_native.*.so
	local -x PYTHONPATH=$BATS_TEST_TMPDIR/site

	run "$PYTHON" -c 'import probekit; print(probekit.Provider("p").load(), probekit.load_error)'
	assert_output --regexp '^False .*_native'
	start_target "$PYTHON" "$PROGRAMS/probes.py"
	ask_target "sell 3"
	ask_target "spans 3"
	ask_target "enabled 0"
	assert_equal "$REPLY" "False False"
	end_target
}

@test "the example fires global:hello_nsec with the time and a string" {
	require_tracing
	start_target "$PYTHON" "$ROOT/sdk/python/examples/hello.py"
	start_tool probesnoop -p "$TARGET" global:hello_nsec -a int,str --json
	local before=$EPOCHSECONDS
	ask_target world
	stop_tool
	assert_json "of(\"event\") | map([.args[]] | [.[0] >= ${before}e9, .[1]])" '[[true, "world"]]'
}

@test "a probe is enabled only while it is traced" {
	require_tracing
	start_target "$PYTHON" "$PROGRAMS/probes.py"
	ask_target "enabled 0"
	assert_equal "$REPLY" "False False"
	start_tool probesnoop -p "$TARGET" shop:sold
	ask_target "enabled 0"
	assert_equal "$REPLY" "True False"
	stop_tool
	is_disabled() { ask_target "enabled 0" && [[ $REPLY == "False False" ]]; }
	await is_disabled
}

@test "every type of argument arrives, and twelve at once" {
	require_tracing
	start_target "$PYTHON" "$PROGRAMS/probes.py"
	start_tool probesnoop -p "$TARGET" shop:mixed -a arg0,arg1,arg2:str,arg3:str --json
	ask_target "shapes 0"
	stop_tool
	assert_json 'of("event") | map(.args)' '[[-9007199254740992, 1.5, "thé\\udc80", "raw"]]'
	start_tool probesnoop -p "$TARGET" shop:wide --json
	ask_target "shapes 0"
	stop_tool
	assert_json 'of("event") | map(.args) == [[range(1; 13)]]'
}

@test "probesnoop and bpftrace count the hits of two processes exactly" {
	require_tracing
	start_ready other "$PYTHON" "$PROGRAMS/probes.py"
	start_target "$PYTHON" "$PROGRAMS/probes.py"
	start_tool probesnoop -p "$TARGET,${PID[other]}" shop:sold -a int,str --json
	start_bpftrace "$TARGET" "usdt:*:shop:sold /pid == $TARGET/ { @[str(arg1)] = sum(arg0 + 1) }"
	ask_target "sell 101"
	ask other "sell 53"
	stop_bpftrace
	assert_output "@[tea]: $((101 * 102 / 2))"
	stop_tool
	assert_json 'of("event") | tally(.pid)' "{\"$TARGET\": 101, \"${PID[other]}\": 53}"
	assert_nothing_lost
}

@test "spans cover recursion, overlapping coroutines, generators, threads and exceptions" {
	require_tracing
	start_target "$PYTHON" "$PROGRAMS/probes.py"
	ask_target "spans 3"
	start_tool spanlat -p "$TARGET" --json
	ask_target "spans 31"
	stop_tool
	assert_spans '{"recurse": 31, "nap": 31, "stream": 1, "block": 31}'
	assert_json 'of("histogram") | map(select(.key.span | IN("nap", "stream")).min) | min >= 19e6'
}

# check_endings wsgi|asgi
check_endings() {
	local seen="abcde KeyError KeyError abc CancelledError"

	require_tracing
	start_target "$PYTHON" "$PROGRAMS/endings.py"
	ask_target "$1"
	assert_equal "$REPLY" "$seen"
	start_tool httpsnoop -p "$TARGET" --json
	ask_target "$1"
	assert_equal "$REPLY" "$seen"
	stop_tool
	assert_json 'of("request") | map([.route, .status // 0, .response_bytes // 0])' '[
		["/own/slow", 201, 5], ["/own/early", 500, 0], ["/own/midway", 0, 3],
		["/own/left", 0, 3], ["/own/cancelled", 0, 0]]'
	assert_json 'of("request")[0] | [.url, .peer, .latency_ns >= 19e6]' \
		'["/slow?q=1", "[::1]:7", true]'
	assert_nothing_lost
}

@test "a WSGI request lasts until its body ends, fails or is abandoned" {
	check_endings wsgi
}

@test "an ASGI request lasts until its body ends, fails or is abandoned" {
	check_endings asgi
}

# check_framework NAME USER_ROUTE
check_framework() {
	local port

	require_tracing
	port=$(free_port)
	start server "$PYTHON" "$PROGRAMS/servers.py" "$1" "$port"
	await_port "$port"
	start_tool httpsnoop -p "${PID[server]}" --json
	run curl -s --noproxy '*' -d tea "http://127.0.0.1:$port/users/a%20b?x=1" \
		--next --noproxy '*' "http://127.0.0.1:$port/"{stream,crash}
	assert_output --regexp '^a b123451234512345.*Internal Server Error'
	await_line tool.out '"request"' 3
	stop_tool
	assert_json 'of("request") | map([.method, .url, .route, .status]) | sort' '[
		["GET", "/crash", "/crash", 500], ["GET", "/stream", "/stream", 200],
		["POST", "/users/a%20b?x=1", "'"$2"'", 200]]'
	assert_nothing_lost
}

@test "httpsnoop shows Flask's routes" {
	check_framework flask '/users/<name>'
}

@test "httpsnoop shows FastAPI's routes" {
	check_framework fastapi '/users/{name}'
}
