#!/usr/bin/env bats
# probesnoop's arguments, filters and aggregates.

load ../lib/probesnoop

@test "a line for each hit, with the arguments as the note types them" {
	trace hits:number
	ask_target numbers
	stop_tool
	assert_line --index 0 --regexp '^TIME +PID COMM +PROBE +ARGS$'
	assert_line --index 2 --regexp \
		"^[0-9:]{8}\.[0-9]{6} +$TARGET hits +hits:number +-2 18446744073709551614 -2\.5 -2\.5$"
	assert_line --index 4 --regexp ' 0 0 0\.1 0\.1$'
	assert_line --index 7 --regexp ' 1000 1000 nan nan$'
	assert_stderr_matches '^7 events in '
}

@test "-a chooses arguments and their types" {
	snoop numbers number -a hex,int,arg3:float,arg2:hex --filter 'arg0 == -2'
	assert_args '[["0xfffffffffffffffe", -2, -2.5, "0xc004000000000000"]]'
	snoop 'tick 2' tick -a int,str
	assert_args '[[0, "red"], [1, "green"]]'
}

@test "an argument that only some of the probes have is unknown at the others" {
	snoop 'tick 1' 'hits:*' -a arg0,arg3
	assert_args '[[0, null]]'
}

@test "--strsize cuts strings and marks them, from 1 byte to twelve strings of its limit" {
	local size twelve=str,str,str,str,str,str,str,str,str,str,str,str

	for size in 1 256 32768; do
		snoop "lengthy $size"$'\n'"lengthy $((size + 1))" twelve -a $twelve --strsize $size
		assert_json "of(\"event\") | map([.args == [range(12) | \"x\" * $size], .truncated])" \
			'[[true, null], [true, ["args"]]]'
		assert_json 'summary | [.truncated, .lost]' '[1, 0]'
	done
	snoop $'lengthy 256\nlengthy 257' text -a str:arg1
	assert_json 'of("event") | map([(.args[0] | length), .truncated])' '[[256, null], [256, ["args"]]]'
}

@test "an event that is larger than --buffer-size is counted as lost" {
	snoop $'lengthy 32768\nlengthy 1' twelve -a str,str,str --strsize 32768 --buffer-size 64K
	assert_json '[(of("event") | map(.args)), summary.lost]' '[[["x", "x", "x"]], 1]'
}

@test "--max-events ends the run after the first so many" {
	trace tick --json --max-events 7 -a int
	ask_target 'tick 1000'
	collect_tool
	assert_args '[[0], [1], [2], [3], [4], [5], [6]]'
	assert_json summary.events 7
}

# assert_passing COMMAND ARG JSON FILTER...: that argument of the hits that pass.
assert_passing() {
	local filters=("${@:4}")

	echo "${filters[*]}"
	snoop "$1" 'hits:*' -a "$2" "${filters[@]/#/--filter=}"
	assert_json 'of("event") | map(.args[0])' "$3"
}

@test "--filter compares integers by value, whatever their sign" {
	assert_passing numbers arg0 '[-1000, -2, -1]' 'arg0 < 0'
	assert_passing numbers arg0 '[-2, -1, 1]' 'arg0 >= -2' 'arg0<=1' 'arg0 != 0'
	assert_passing numbers arg0 '[-1, 0, 1]' 'arg0 > -1.5' 'arg0 < 1.5'
	assert_passing numbers arg0 '[-1000, -2, -1, 1000]' 'arg1 > 2'
	assert_passing numbers arg0 '[-1]' 'arg1 == 0xffffffffffffffff'
	assert_passing numbers arg0 '[]' 'arg1 == -1'
	assert_passing numbers arg0 '[-1]' 'arg1:int == -1' 'arg0 > -1e30' 'arg0 < 1e30'
}

@test "--filter compares doubles and floats; NaN passes nothing" {
	local arg

	for arg in arg2 arg3; do
		assert_passing numbers arg0 '[-1000, -2]' "$arg < 0"
		assert_passing numbers arg0 '[-1]' "$arg == 0"
		assert_passing numbers arg0 '[-2, -1, 1, 2]' "$arg >= -2.5" "$arg != 0.1"
	done
}

@test "--filter compares strings whole or by glob" {
	assert_passing words str '["/api"]' 'arg0 == "/api"'
	assert_passing words str '["/a*"]' 'arg0:str == /a*'
	assert_passing words str '[""]' 'arg0 == ""'
	assert_passing words str '["42"]' 'arg0:str == 42'
	assert_passing words str '["two words"]' 'arg0 ~ *o w*s'
	assert_passing words str '["/api/users/7.json"]' 'arg0 ~ /*/?.js*n'
	assert_passing words str '["/api/users", "/api/users/7.json"]' 'arg0 ~ /api*' "arg0 != '/api'"
	assert_passing edges str '["prefix and more"]' 'arg0:str:arg1 == prefix'
}

@test "a hit that a filter cannot judge, for a cut or unreadable string, is left out and counted" {
	snoop words text -a arg1 --strsize 10 --filter 'arg0 ~ /api/users*' --filter 'arg1 > 4'
	assert_args '[[10], [17]]'
	refute_regex "${stderr?}" judge

	snoop words text -a arg1 --strsize 10 --filter 'arg0 == "/api/users"'
	assert_args '[[10]]'
	assert_stderr_matches 'left out 1 hit that a filter could not judge'

	snoop words text -a arg1 --strsize 10 --filter 'arg0 ~ *s'
	assert_args '[[10], [9]]'
	assert_stderr_matches 'left out 2 hits .*--strsize'

	snoop words text -a arg1 --strsize 10 --filter 'arg0 != "/api/users/7.json"' --filter 'arg1 > 4'
	assert_args '[[10], [9]]'
	assert_stderr_matches 'left out 1 hit '
}

@test "a wildcard's probes that lack the filter's argument are left out, with a warning" {
	snoop $'numbers\ntick 5' 'hits:*' -a arg0 --filter 'arg2 == 2.5'
	assert_args '[[1]]'
	assert_stderr_matches 'sites are left out, as arg2 of hits:[a-z]+ is missing'
}

@test "--count counts each probe, and --by each value, most first" {
	snoop $'threads 1009\nnumbers' 'hits:*' --count
	assert_json 'of("count") | map([.name, .count])' '[["tick", 4036], ["number", 7]]'

	trace tick --count --by arg1:str --filter 'arg0 != 1'
	ask_target 'tick 100'
	stop_tool
	assert_equal "$(tr -s ' ' <<<"$output")" \
		$' COUNT PROBE BY\n 34 hits:tick red\n 33 hits:tick blue\n 32 hits:tick green'
}

@test "--by keeps unreadable and cut values apart from the rest" {
	snoop words text --count --by arg0:str --strsize 4
	assert_json 'of("count") | map([.key.by, .count, .truncated != null]) | sort' \
		'[[null, 1, false], ["", 1, false], ["/a*", 1, false], ["/api", 1, false],
		["/api", 2, true], ["42", 1, false], ["two ", 1, true]]'
}

@test "values past the limit of --by are (other), and the counts still add up" {
	snoop $'tick 12007\ntick 12007' tick --count --by arg0
	assert_json 'of("count") | [.[0].key.by, .[0].count, (.[1:] | tally(.count))]' \
		'["(other)", 4014, {"2": 10000}]'
	assert_json summary.events 24014
	assert_nothing_lost

	snoop 'threads 3001' tick --hist --value arg0 --by arg0
	assert_json 'of("histogram") | [any(.key.by == "(other)"), (map(.count), map(.sum) | add)]' \
		'[true, 12004, 18006000]'
	assert_nothing_lost
}

@test "--hist has the exact count, sum and extremes of --value" {
	snoop 'tick 30000' tick --hist --value arg0 --by arg1:str
	assert_json 'of("histogram") | map({(.key.by): [.count, .min, .max, .sum]}) | add' '{
		"red": [10000, 0, 29997, 149985000], "green": [10000, 1, 29998, 149995000],
		"blue": [10000, 2, 29999, 150005000]}'

	trace number --hist --value arg0
	ask_target numbers
	stop_tool
	assert_line --regexp '^@arg0\[hits:number\]: samples 4 min 0 max 1000 '
	assert_line --regexp '^\[512, 1K\) +1 \|@{52}\|$'
	assert_stderr_matches '3 hits with a value that is negative'
}

@test "each -i report counts its own interval, and nothing falls between two" {
	trace tick --count --json -i 20ms
	ask_target 'tick 1'
	await_line tool.out '"count":1,'
	ask_target 'threads 25000'
	stop_tool
	assert_json 'of("count") | map(.count) | [.[0], add]' '[1, 100001]'
	assert_nothing_lost
}

@test "Node's structs, by name, in every process of -n" {
	local program name

	program=$(private_copy "$HITS")
	start_ready first "$program"
	start_tool probesnoop -n "${program##*/}" 'node*:::' --json -v
	start second "$program"
	await_armed "${PID[second]}"
	start other "$HITS"
	for name in first second second other; do
		ask $name 'node 3'
	done
	stop_tool
	assert_json 'of("event") | tally(.pid)' "{\"${PID[first]}\": 6, \"${PID[second]}\": 12}"
	assert_hit http__server__request '{"method": "GET", "url": "/a?q=1", "fd": 20,
		"forwarded_for": "192.0.2.7", "remote": "127.0.0.1", "port": 50001, "buffered": 512}'
	assert_hit http__server__response '{"remote": "127.0.0.1", "port": 50001, "buffered": 512, "fd": 20}'
}

@test "a known argument's name works wherever argN does" {
	snoop 'node 5' 'node:*request' --hist --value buffered --by url --filter 'method == GET'
	assert_json 'of("histogram") | map([.metric, .key.by, .sum])' '[["buffered", "/a?q=1", 2560]]'
	snoop 'node 1' 'node:*' -a url,port:hex
	assert_args '[["/a?q=1", "0xc351"], [null, "0xc351"]]'
}

@test "pasted bpftrace probes, which also name the files to trace" {
	local one two

	snoop 'tick 1' usdt::hits:tick -a int,str
	assert_args '[[0, "red"]]'

	one=$(private_copy "$HITS") two=$(private_copy "$HITS")
	start one "$one"
	start two "$two"
	start_tool probesnoop "usdt:$one:hits:tick" "usdt:$two:number" --count --json
	ask one 'tick 11'
	ask one numbers
	ask two 'tick 13'
	ask two numbers
	stop_tool
	assert_json 'of("count") | map([.name, .count])' '[["tick", 11], ["number", 7]]'
}

@test "more probes than a run can number are an error" {
	local library=$BATS_TEST_TMPDIR/many.so

	{
		echo '#include <sys/sdt.h>'
		echo 'void fire(void) {'
		printf 'DTRACE_PROBE(many, p%d);\n' {0..16384}
		echo '}'
	} | gcc -shared -fPIC -o "$library" -xc -
	assert_error 1 'over 16384 different probes' probesnoop --dry-run "$library" 'many:*'
}

@test "a wrong call says what to write instead" {
	local snoop

	start_target "$HITS"
	snoop=(probesnoop -p "$TARGET")
	assert_error 2 'no probe is named' "${snoop[@]}"
	assert_error 1 'nearest are hits:tick' "${snoop[@]}" tock
	assert_error 2 "'long' is not a type" "${snoop[@]}" tick -a arg0:long
	assert_error 2 'cannot read the filter' "${snoop[@]}" tick --filter 'arg0 = 1'
	assert_error 2 'write arg1:str' "${snoop[@]}" tick --filter 'arg1 == red'
	assert_error 2 'port of .* is a number' "${snoop[@]}" 'node:*' --filter 'port ~ 5*'
	assert_error 2 'arg5 of hits:tick is missing' "${snoop[@]}" tick --filter 'arg5 > 0'
	assert_error 2 'hits:tick has no argument arg9' "${snoop[@]}" tick -a arg0,arg9
	assert_error 2 'hits:tick has no argument arg5' "${snoop[@]}" tick --count --by arg5:str
	assert_error 2 'has no argument arg5' probesnoop tick --count --by arg5:str -- "$HITS"
	assert_error 2 'not an integer' "${snoop[@]}" number --hist --value arg2
	assert_error 2 'go together' "${snoop[@]}" tick --hist
	assert_error 2 'add --count' "${snoop[@]}" tick --by arg0
	assert_error 2 'give 1 to 32768' "${snoop[@]}" tick --strsize 32769
}
