#!/usr/bin/env bats
# CPython's frames. scripts/test-runtimes repeats the tests that begin with "python: " on other
# releases.
# shellcheck disable=SC2030,SC2031,SC2154 # Each test has its own variables, from helpers.bash.

# Other load would skew the shares of the samples.
# bats file_tags=alone

load ../lib/helpers
load ../lib/cpuflame

SOURCES=$ROOT/tests/fixtures/stacks/python
SCRIPT=$SOURCES/split.py
INTERPRETER=${OTHER_PYTHON:-$PYTHON}

setup() {
	require_tracing
}

# config NAME: one of the interpreter's build variables.
config() {
	"$INTERPRETER" -c 'import sys, sysconfig; print(sysconfig.get_config_var(sys.argv[1]))' "$1"
}

# frames FUNCTION...: a pattern for those functions of the script, each calling the next.
frames() {
	printf ";%s $SCRIPT"'_\\[j\\]' "$@"
}

# at FUNCTION MARK: a pattern for its frame on the line that the script marks so.
at() {
	printf ';%s %s:%s_\\[j\\]' "$1" "$SCRIPT" "$(sed -n "/# line: $2\$/=" "$SCRIPT")"
}

# Names are qualified from 3.11.
class_prefix() {
	(($(config py_version_nodot) < 311)) || echo "$1\\."
}

assert_split_by_line() {
	local work outer heavy light

	work=$(class_prefix Work) outer=";Py_BytesMain;.*$(at '<module>' main)"
	heavy=$outer$(at split split-heavy)$(at "${work}heavy" heavy)$(at spin spin)
	light=$outer$(at split split-light)$(at "${work}light" light)$(at spin spin)
	profile "split 700" --lines
	assert_share "$heavy" "$heavy|$light" 70 80
	assert_share "$heavy|$light" . 95 100
	assert_roots_reached
}

@test "python: 3 to 1, with each function's exact line" {
	start_target "$INTERPRETER" "$SCRIPT"
	assert_split_by_line
}

@test "python: so it is in a stripped libpython" {
	local library

	library=libpython$(config LDVERSION).so.1.0
	objcopy --strip-all -R .note.gnu.build-id -R .gnu_debuglink "$(config LIBDIR)/$library" \
		"$BATS_TEST_TMPDIR/$library"
	cc -o "$BATS_TEST_TMPDIR/app" -x c - -x none "$BATS_TEST_TMPDIR/$library" \
		<<<'int Py_BytesMain(int, char **); int main(int n, char **v) { return Py_BytesMain(n, v); }'
	start_target env LD_LIBRARY_PATH="$BATS_TEST_TMPDIR" PYTHONHOME="$(config prefix)" \
		"$BATS_TEST_TMPDIR/app" "$SCRIPT"
	assert_split_by_line
}

@test "python: every instruction has the line that Python gives it" {
	cc -shared -fPIC -D_GNU_SOURCE -I "$ROOT/libcommon" -o "$BATS_TEST_TMPDIR/lines.so" \
		"$ROOT/libcommon/runtime/python/lines.c"
	run -0 "$INTERPRETER" "$SOURCES/check_lines.py" "$BATS_TEST_TMPDIR/lines.so"
	((output > 10000))
}

@test "python: each thread has its own frames, with the GIL or without" {
	start_target "$INTERPRETER" "$SCRIPT"
	profile "threads 400"
	assert_all "_bootstrap .*run [^;]*/threading.py_\[j\]$(frames compress);.*deflate" deflate
	assert_share "_bootstrap .*run [^;]*/threading.py_\[j\]$(frames burn spin)" . 40 60
	assert_roots_reached
}

@test "python: a forked child has its frames" {
	start_target "$INTERPRETER" "$SCRIPT"
	profile "fork 600"
	assert_share "$(frames '<module>' fork burn spin)" . 90 100
}

@test "python: recursion has its exact depth, or is marked as cut" {
	start_target "$INTERPRETER" "$SCRIPT"
	profile "shallow 300"
	assert_all ";Py_BytesMain;.*$(frames shallow)($(frames descend)){53}$(frames burn)" ';burn '
	profile "deep 300" --stack-depth 1024
	assert_all "^[^;]*;\[cut\]($(frames descend))+$(frames burn)" ';burn '
}

@test "python: an extension that calls back stands between the right functions" {
	local order

	cc -shared -fPIC -I "$(config INCLUDEPY)" -o "$BATS_TEST_TMPDIR/relay.so" "$SOURCES/relay.c"
	start_target env PYTHONPATH="$BATS_TEST_TMPDIR" "$INTERPRETER" "$SCRIPT"
	profile "extension 600"
	order="$(frames extension);relay_first$(frames middle);([^; ]*;)*relay_second"
	assert_share "$order$(frames inner)" ';inner ' 98 100
	assert_share "$order" relay_second 98 100
}

@test "python: coroutines, generators and constructors are under their callers" {
	start_target "$INTERPRETER" "$SCRIPT"
	profile "coroutine 300"
	assert_all "run_forever .*$(frames consume)(;[^; ]*)*$(frames produce)(;[^; ]*)*$(
		frames "$(class_prefix Made)__init__" spin)" ';spin '
}

@test "python: names of any width become UTF-8" {
	start_target "$INTERPRETER" "$SCRIPT"
	profile "wide 300" --lines
	assert_all ';café 🐍.py:2_\[j\];函数 🐍.py:5003_\[j\];burn ' ';burn '
}

@test "python: a freed function is unknown, and never gets its successor's name" {
	start_target "$INTERPRETER" "$SCRIPT"
	profile "churn 400"
	assert_all ';(\[Python\]|even[0-9]+ [^;]*);for_even |;(\[Python\]|odd[0-9]+ [^;]*);for_odd ' \
		';for_(even|odd) '
}

@test "python: a command has frames from its start, among hundreds of threads" {
	run -0 --separate-stderr cpuflame -F 999 --format folded -- "$INTERPRETER" "$SCRIPT" <<<'crowd 400'
	(($(samples "$(frames crowd burn)") > 300))
	assert_share '_\[j\]' '_\[j\]|_PyEval_EvalFrameDefault' 90 100
}

@test "--stack has Python's frames and lines" {
	start_target "$PYTHON" "$SCRIPT"
	start_tool gclat -p "$TARGET" --stack --json
	ask_target "collect 1"
	stop_tool
	assert_json '[.[] | .stack // empty | map(select(endswith("split.py")) | split(" ")[0])]' \
		'[["collect", "<module>"]]'
}

@test "an unknown release gets one warning, and native frames" {
	local app=$BATS_TEST_TMPDIR/app

	cc -O2 -rdynamic -D_GNU_SOURCE -I "$ROOT/libcommon" -o "$app" "$SOURCES/../work.c" -x c - \
		<<<'char _PyRuntime[4096]; const long Py_Version = 0x036300f0; void PyEval_EvalCode(void) {}'
	start_target "$app"
	profile "split 300"
	assert_equal "$(grep -c 'app is an unknown release of Python' <<<"$stderr")" 1
	assert_share ';main;.*split;' . 90 100
}
