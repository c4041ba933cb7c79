#!/usr/bin/env bats
# cpuflame's summary, its pprof output, and --diff.
# shellcheck disable=SC2030,SC2031,SC2154 # Each test has its own variables, from helpers.bash.

load ../lib/helpers

STACKS=$ROOT/tests/fixtures/stacks

setup() {
	require_tracing
	cd "$BATS_TEST_TMPDIR" || return
}

# record LINE OPTION...: profiles the target while it carries out that line.
record() {
	start_tool cpuflame -p "$TARGET" -F 999 "${@:2}"
	ask_target "$1"
	stop_tool
}

events() {
	sed -n 's/^\([0-9]*\) events\? in .*/\1/p' <<<"$stderr"
}

# samples FILE REGEX: the weight of the matching stacks in a folded file.
samples() {
	grep -aE -- "$2" "$1" | awk '{ sum += $NF } END { print sum + 0 }'
}

# percent FILE REGEX [DECIMALS]: their share.
percent() {
	awk "BEGIN { printf \"%.${3:-1}f\", 100 * $(samples "$1" "$2") / $(samples "$1" .) }"
}

# boxes FILE: sets $output to a line of JSON for each box of a flame graph.
boxes() {
	output=$("$PYTHON" - "$1" <<-'END'
		import json, re, sys, xml.etree.ElementTree as tree
		for box in tree.parse(sys.argv[1]).findall(".//*[@data-samples]"):
		    name, figures = box[0].text.split("\n")
		    print(json.dumps({"name": name, "figures": figures, "samples": int(box.get("data-samples")),
		                      "hue": int(re.search(r"\d+", box[1].get("fill"))[0])}))
	END
	)
}

@test "the summary has the folded file's own and total shares, and the CPU time" {
	local self milliseconds

	start_target "$FIXTURES/stacks/work"
	record "wander 300" -o work.folded
	self=';spin [0-9]+$'
	assert_stderr_matches "^ +$(percent work.folded "$self")% +$(percent work.folded ';spin[; ]')% +$(samples work.folded "$self")  spin"
	milliseconds=$(sed -n 's/^The target used a CPU for about \([0-9]*\)\.[0-9]ms in .*/\1/p' <<<"$stderr")
	((milliseconds > 240 && milliseconds < 360)) || fail "$stderr"
}

@test "a target that mostly waits gets a pointer to --off-cpu, and no ranking of a few samples" {
	start_target "$FIXTURES/stacks/work"
	start_tool cpuflame -p "$TARGET" -F 199 -d 1 -o work.folded
	ask_target "split 40"
	collect_tool
	assert_stderr_matches '^The target used a CPU for about .*: [0-9]\.[0-9]% of one CPU$'
	assert_stderr_matches 'mostly off the CPU; --off-cpu shows'
	assert_stderr_matches "^Too few samples \($(events)\) to rank"
	[[ $stderr != *spin* ]]
}

@test "go tool pprof reads the types, samples, stacks and threads" {
	local count

	start_target "$FIXTURES/stacks/work"
	record "split 400" -o work.pb.gz
	count=$(events)
	run -0 --separate-stderr go tool pprof -raw work.pb.gz
	assert_equal "$stderr" ''
	assert_line 'PeriodType: cpu nanoseconds'
	assert_line 'Period: 1001001'
	assert_line 'samples/count cpu/nanoseconds'
	assert_equal "$(awk '/^ +[0-9]+ +[0-9]+: / { n += $1; ns += $2 } END { print n, ns }' <<<"$output")" \
		"$count $((count * 1001001))"

	run -0 go tool pprof -sample_index=samples -top -tagfocus thread=work -focus '^main$' work.pb.gz
	awk '$NF == "heavy" { heavy = $4 } $NF == "light" { light = $4 }
		END { exit !(light > 50 && heavy > 2 * light && heavy < 4.5 * light) }' <<<"$output" || fail "$output"
}

@test "a name chooses the format, and --format overrides it" {
	cpuflame -o a.pprof -- true
	gzip -t <a.pprof
	go tool pprof -raw a.pprof
	cpuflame --format pprof -- true | gzip -t
	cpuflame --format svg -o b.pprof -- true
	grep -q '^<svg' b.pprof
}

@test "--diff colours what grew red and what shrank blue, and lists what is gone" {
	start_target "$FIXTURES/stacks/work"
	start_tool cpuflame -p "$TARGET" -F 999 -o old.folded
	ask_target "split 100"
	ask_target "wander 300"
	stop_tool
	start_tool cpuflame -p "$TARGET" -F 999 --diff old.folded -o diff.svg
	ask_target "split 300"
	ask_target "wander 100"
	ask_target "dart 50"
	stop_tool
	boxes diff.svg
	# shellcheck disable=SC2016 # They are jq's variables.
	assert_json 'def box($name): map(select(.name == $name)) | max_by(.samples);
		[box("split", "wander", "dart") | [.hue, (.figures | capture("\\((?<was>.*)\\)").was)]]' \
		"[[0, \"was $(percent old.folded '^work;_start;.*;split[; ]' 2)%\"],
		  [215, \"was $(percent old.folded '^work;_start;.*;wander[; ]' 2)%\"], [0, \"new\"]]"

	printf 'work;get /a/very/long/path/that/would/push/the/function/out/of/its/column/app.py_[j] 1\n' >old.folded
	record "split 100" --diff old.folded -o diff.svg
	assert_stderr_matches '^ 100.0% +0.0% +-100.0  get app.py$'
}

@test "--diff reads a file that release 0.1.0 wrote" {
	local old=$STACKS/work-0.1.0.folded

	start_target "$FIXTURES/stacks/work"
	record "split 100" --diff "$old" -o diff.svg
	assert_stderr_matches "^ +$(percent "$old" ';spin [0-9]+$')% +[0-9.]+% +\+[0-9.]+  spin$"
	boxes diff.svg
	assert_json 'map(select(.name == "_start"))[0].figures | capture("was (?<was>.*)%").was' \
		"\"$(percent "$old" '^work;_start;' 2)\""
}

@test "a bad --diff is refused before anything is written" {
	echo kept >out.svg
	printf 'a;b 1\n<svg>\n' >text
	gzip <text >binary
	assert_error 1 'cannot read missing' cpuflame --diff missing -o out.svg -- true
	assert_error 1 'cannot read \.: Is a directory' cpuflame --diff . -o out.svg -- true
	assert_error 1 'line 2 of text is not a stack' cpuflame --diff text -o out.svg -- true
	assert_error 1 'line 1 of binary is not UTF-8 text' cpuflame --diff binary -o out.svg -- true
	assert_error 1 '/dev/null has no samples' cpuflame --diff /dev/null -o out.svg -- true
	assert_error 2 'not pprof' cpuflame --diff text --format pprof -o out.svg -- true
	assert_equal "$(<out.svg)" kept
}

# line_of WORD: the number of the line of lines.py that has this comment.
line_of() {
	grep -n "# $1\$" "$STACKS/lines.py" | cut -d : -f 1
}

@test "--lines keeps a function's lines apart, and the summary has the hottest either way" {
	local heavy light

	start_target "$PYTHON" "$STACKS/lines.py"
	record work --lines -o lines.folded
	heavy=$(samples lines.folded "lines.py:$(line_of calls)_\[j\];add_up $STACKS/lines.py:$(line_of heavy)_")
	light=$(samples lines.folded "lines.py:$(line_of calls)_\[j\];add_up $STACKS/lines.py:$(line_of light)_")
	((light > 50 && heavy > 2 * light && heavy < 5 * light)) || fail "$heavy to $light"

	record work -o merged.folded
	assert_equal "$(grep -o ';add_up [^; ]*' merged.folded | sort -u)" ";add_up $STACKS/lines.py_[j]"
	assert_stderr_matches " $(samples merged.folded ';add_up ')  add_up lines.py:$(line_of heavy)$"
}

@test "pprof has files and lines without --lines" {
	start_target "$PYTHON" "$STACKS/lines.py"
	record work -o lines.pprof
	run -0 go tool pprof -top -lines lines.pprof
	assert_line --regexp "%  add_up $STACKS/lines.py:$(line_of heavy)$"
	assert_line --regexp "%  add_up $STACKS/lines.py:$(line_of light)$"
	assert_line --regexp "%  <module> $STACKS/lines.py:$(line_of calls)$"
}

@test "--stack has the line in text, and beside the names in JSON" {
	start_target "$PYTHON" "$STACKS/lines.py"
	start_tool gclat -p "$TARGET" --stack
	ask_target collect
	stop_tool
	assert_line "        collect $STACKS/lines.py:$(line_of collects)"

	start_tool gclat -p "$TARGET" --stack --json
	ask_target collect
	stop_tool
	assert_json 'of("pause") | map((.stack | length) == (.stack_locations | length))' '[true]'
	assert_json 'of("pause")[0] | [.stack, .stack_locations] | transpose | map(select(.[0] | startswith("collect ")))' \
		"[[\"collect $STACKS/lines.py\", {\"file\": \"$STACKS/lines.py\", \"line\": $(line_of collects)}]]"
}

@test "waits are nanoseconds in pprof, and the summary names the lines that wait" {
	local mode

	start target "$PYTHON" "$ROOT/examples/orders.py"
	await grep -qx 'Threads:.4' "/proc/${PID[target]}/status"
	for mode in off-cpu wall; do
		run -0 --separate-stderr cpuflame -p "${PID[target]}" --$mode -F 199 -d 0.5 -o waits.pprof
		assert_stderr_matches "s  reserve orders.py:$(grep -n 'with stock_lock' "$ROOT/examples/orders.py" | cut -d : -f 1)$"
		run -0 go tool pprof -raw waits.pprof
		assert_line "${mode/-/_}/nanoseconds"
		# Four threads for half a second.
		awk '/^ +[0-9]+: [0-9 ]+$/ { ns += $1 } END { exit !(ns > 1e9 && ns < 6e9) }' <<<"$output" || fail "$output"
	done
}
