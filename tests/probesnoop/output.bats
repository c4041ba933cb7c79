#!/usr/bin/env bats
# What probesnoop prints is whole, safe to show and accounted for, whatever its reader does.

load ../lib/probesnoop

# The tool writes into a pipe that is not read until `read_pipe`.
trace_into_pipe() {
	local pipe=$BATS_TEST_TMPDIR/pipe

	mkfifo "$pipe"
	start reader bash -c "exec 4<'$pipe'; read -r; exec cat <&4"
	start_target "$HITS"
	start_tool bash -c "exec probesnoop -p $TARGET --json tick -a int,str $* >'$pipe'"
}

read_pipe() {
	tell reader go
	collect reader
}

assert_accounted_for() {
	assert_json '[(of("event") | length) + summary.lost, summary.events + summary.lost]' "[$1, $1]"
	assert_json 'summary | .events > 0 and .lost > 0'
	assert_json 'of("event") | all(.args[1] == ["red", "green", "blue"][.args[0] % 3])'
}

@test "every hit of a thread that fires flat out is printed, in order" {
	trace tick -a int
	ask_target 'tick 100003'
	stop_tool
	cmp <(awk 'NR > 1 { print $5 }' <<<"$output") <(seq 0 100002)
}

@test "with a reader that stalls, printed and lost add up to fired" {
	trace_into_pipe --buffer-size 256K
	ask_target 'threads 100003'
	await_line tool.err 'events are being lost'
	end_target
	read_pipe
	assert_accounted_for 400012
	collect_tool
}

@test "Ctrl-C does not wait for that reader, and they still add up" {
	trace_into_pipe
	ask_target 'tick 400009'
	stop_tool
	read_pipe
	assert_accounted_for 400009
}

@test "control characters in arguments and in a process's name are escaped" {
	trace text -a str --strsize 12
	ask_target hostile
	stop_tool
	assert_equal "${#lines[@]}" 4
	assert_line --index 1 --partial ' a\x1b[2J\r\n\x9b hits:text '
	assert_line --index 1 --partial ' "b\x1b[2J\r\n\x9b\""'
	assert_line --index 2 --partial ' "/\xff\xfe"'
	assert_line --index 3 --partial ' "0123456789a"…'
}

@test "so are those in a probe's name, in events, reports and warnings" {
	local program mode

	program=$(private_copy "$HITS")
	LC_ALL=C sed -i 's/hits\x00number\x00/hits\x00\x1b[J\r\n\x9b\x00/g' "$program"
	for mode in '' --count '--hist --value arg0' '--filter arg0==7' --dry-run; do
		# shellcheck disable=SC2086 # A mode is several words.
		run -0 probesnoop -v 'hits:??J*' $mode -- "$program" <<<numbers
		assert_output --partial 'hits:\x1b[J\r\n\x9b'
		refute_output --partial $'\e'
		refute_output --partial $'\r'
	done
}

@test "a strict parser takes the JSON of broken and cut characters" {
	snoop hostile text -a str --strsize 12
	"$PYTHON" -c 'import json, sys; [json.loads(line.decode()) for line in sys.stdin.buffer]' \
		<<<"$output"
	assert_json 'of("event") | map([.args[0], .truncated])' \
		'[["b\u001b[2J\r\n\ufffd\"", null], ["/\ufffd\ufffd", null], ["0123456789a", ["args"]]]'
}

@test "one event goes through a pipe while the run goes on" {
	start_target "$HITS"
	start_tool bash -c "probesnoop -p $TARGET tick -a int,str | cat"
	ask_target 'tick 1'
	await_line tool.out 'hits:tick +0 "red"$'
}

@test "a reader that leaves ends the run quietly" {
	start_target "$HITS"
	start_tool bash -o pipefail -c "probesnoop -p $TARGET tick --json | head -n 1"
	ask_target 'tick 10007'
	collect_tool
	assert_json 'map(.args[0])' '[0]'
	refute_regex "${stderr?}" 'pipe'
}

@test "a full disk ends the run with an error" {
	trace tick -o /dev/full
	ask_target 'tick 1'
	collect tool
	assert_failure 1
	assert_stderr_matches 'cannot write /dev/full: No space left'
}

@test "ten seconds without an event bring a hint, and the run goes on" {
	trace tick --json -a int
	await_line tool.err 'no events from hits:tick; the program did not reach them'
	ask_target 'tick 1'
	stop_tool
	assert_args '[[0]]'
}
