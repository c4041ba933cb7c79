#!/usr/bin/env bats
# The LuaJIT module, as `luarocks make` leaves it.

load ../lib/sdk_binding

LUA=(luajit "$ROOT/tests/fixtures/sdk_lua/target.lua")

setup_file() {
	env -C "$ROOT/sdk/lua" luarocks --lua-version 5.1 --tree "$BATS_FILE_TMPDIR" make
	export LUA_PATH="$BATS_FILE_TMPDIR/share/lua/5.1/?.lua" LD_LIBRARY_PATH=$BUILD/sdk/lib
}

@test "bad names and types are errors" {
	local line

	start_target "${LUA[@]}"
	for line in '("")' '("a b")' '("a\0")' '()' '(("a"):rep(128))' '("a", "b:c")' \
		'("a"):probe("b.c")' '("a"):probe("b", {"table"})' '("a"):probe("b", "string")' \
		'("a"):probe("b", {"string", unpack(wide.types)})' '("a"):probe("b").provider:probe("b")'; do
		ask_target "probekit.provider$line"
		assert_regex "$REPLY" '^line:1: probekit: .+; .+'
	done
	assert_answer 'shop:probe("late")' 'line:1: probekit: shop is loaded; define late before that'
}

@test "without libprobekit, or a descriptor, probes do nothing" {
	start_target env LD_LIBRARY_PATH="$(broken_library)" "${LUA[@]}"
	assert_answer 'return select(2, shop:load()):match("libprobekit")' libprobekit
	assert_answer 'return sold:enabled() or sold:fire(1, "a")' false
	end_target
	start_target "${LUA[@]}"
	prlimit --pid "$TARGET" --nofile=3
	assert_answer 'shop:unload() return select(2, shop:load())' 'Too many open files'
	assert_answer 'return sold:enabled() or sold:fire(1, "a")' false
	end_target
}

@test "a provider is freed by unload or by the collector, but not under its probe" {
	start_target "${LUA[@]}"
	ask_target 'function make(name) local p = probekit.provider(name):probe("p") p.provider:load() return p end'
	ask_target 'kept = make("kept") make("lost")'
	assert_answer 'collectgarbage() return kept:enabled()' false
	assert_equal "$(grep -oE 'memfd:(kept|lost)' "/proc/$TARGET/maps" | sort -u)" memfd:kept
	assert_answer 'kept.provider:unload() return kept:fire()' false
	refute grep -q memfd:kept "/proc/$TARGET/maps"
	assert_answer 'return kept.provider:load()' true
	assert grep -q memfd:kept "/proc/$TARGET/maps"
	run probelist -p "$TARGET" shop:store:cart.sell:sold
	assert_output --partial sold
	end_target
}

@test "two processes are traced by probesnoop and by bpftrace" {
	require_tracing
	assert_sales_traced 'for i = 1, %d do sold:fire(i, "tea") end' "${LUA[@]}"
	assert_answer 'return sold:enabled()' false
}

@test "the example fires global:hello_line" {
	require_tracing
	start_target luajit "$ROOT/sdk/lua/examples/hello.lua"
	start_tool probesnoop -p "$TARGET" global:hello_line -a int,str --json --max-events 1
	tell target world
	collect_tool
	assert_json 'of("event") | map(.args)' '[[5, "world"]]'
}

@test "a loop that is compiled already notices a tracer" {
	require_tracing
	start_target "${LUA[@]}"
	tell target 'jit.attach(function(what) if what == "stop" then print(what) end end, "trace") repeat until sold:enabled()'
	await_line target.out '^stop'
	start_tool probesnoop -p "$TARGET" shop:sold
	await_line target.out '^done'
}

@test "values arrive whole, and those that do not fit are counted and raise nothing" {
	local rest='3, 4, 5, 6, 7, 8, 9, 10, "twelve"' values

	require_tracing
	start_target "${LUA[@]}"
	start_tool probesnoop -p "$TARGET" shop:wide -a float,hex,int,arg10:int,arg11:str --json
	assert_answer "return wide:fire(2.5, -1ULL, -2^63, $rest)" true
	for values in '1, -1, 1' '1, 1, 2^63' '1, 1, 0.5' '1, 1, 0/0' '"1", 1, 1' '1, nil, 1' '1, 1'; do
		assert_answer "return wide:fire($values, $rest)" false
	done
	assert_answer 'return wide.dropped' 7
	assert_answer 'shop:unload() return wide:enabled()' false
	stop_tool
	assert_output --regexp '\[2\.5, ?"0xf{16}", ?-9223372036854775808, ?10, ?"twelve"\]'
	assert_json summary.events 1
	end_target
	assert_warned_once
}
