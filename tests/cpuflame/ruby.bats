#!/usr/bin/env bats
# Ruby's frames. scripts/test-runtimes repeats the tests that begin with "ruby: " on other releases.
# shellcheck disable=SC2030,SC2031,SC2154 # Each test has its own variables, from helpers.bash.

# Other load would skew the shares of the samples.
# bats file_tags=alone

load ../lib/helpers
load ../lib/cpuflame

SCRIPT=$ROOT/tests/fixtures/stacks/split.rb

# By default Ruby 3.1 spends a third of a second clearing memory for code.
YJIT=(--yjit --yjit-exec-mem-size=8 --yjit-call-threshold=1)

setup() {
	require_tracing
}

# frames LABEL...: a pattern for those methods of the script, each calling the next.
frames() {
	printf ";%s $SCRIPT"'_\\[j\\]' "$@"
}

line() {
	sed -n "/# line: $1\$/=" "$SCRIPT"
}

# at LABEL MARK: a pattern for its frame on the line that the script marks so.
at() {
	printf ';%s %s:%s_\\[j\\]' "$1" "$SCRIPT" "$(line "$2")"
}

# assert_split_by_line [INNERMOST]: that command makes the pattern of the innermost frame.
assert_split_by_line() {
	local callers heavy light

	callers=";__libc_start_main[ ;].*$(at '<main>' main)$(at split split)$(at repeat repeat)"
	heavy=$callers$(at 'block in split' call-heavy)$("${1:-at}" heavy heavy)
	light=$callers$(at 'block in split' call-light)$("${1:-at}" light light)
	profile main --lines
	assert_share "$heavy" "$heavy|$light" 70 80
	assert_share "$heavy|$light" . 90 100
	assert_share '\[(broken|cut|Ruby)\]' . 0 1
}

# Compiled code has no line while it is innermost. Some builds have no YJIT, and ignore the options.
compiled() {
	if ruby "${YJIT[@]}" -v 2>/dev/null | grep -q +YJIT; then frames "$1"; else at "$@"; fi
}

# assert_split_under LINE PATTERN: all of the split is whole, and right under that pattern.
assert_split_under() {
	profile "$1" --lines
	assert_all "$2$(at split split)$(at repeat repeat);[^;]*;(heavy|light) " ';(heavy|light) '
	assert_share '\[(broken|cut|Ruby)\]' . 0 3
}

assert_threads_fibers_and_forks() {
	assert_split_under thread "$(at 'block in <main>' thread)"
	assert_split_under fiber "^ruby$(at 'block in <main>' fiber)"
	assert_split_under fork "$(at '<main>' fork);fork_\[j\]$(at 'block in <main>' fork)"
}

@test "ruby: 3 to 1, with each method's exact line" {
	start_target ruby "$SCRIPT"
	assert_split_by_line
}

@test "ruby: so it is with YJIT, in a stripped libruby" {
	local library

	library=$(ldd "$(command -v ruby)" | awk '/libruby/ { print $3 }')
	objcopy --strip-all -R .gnu_debuglink -R .note.gnu.build-id "$library" "$BATS_TEST_TMPDIR/libruby.so"
	start_target env LD_PRELOAD="$BATS_TEST_TMPDIR/libruby.so" ruby --disable-gems "${YJIT[@]}" "$SCRIPT"
	assert_equal "$(grep -o '/.*/libruby.*' "/proc/$TARGET/maps" | sort -u)" "$BATS_TEST_TMPDIR/libruby.so"
	assert_split_by_line compiled
}

@test "ruby: threads, fibers and forks have whole stacks" {
	start_target ruby "$SCRIPT"
	assert_threads_fibers_and_forks
}

@test "ruby: so they have with YJIT" {
	start_target ruby "${YJIT[@]}" "$SCRIPT"
	assert_threads_fibers_and_forks
}

@test "ruby: methods and their blocks have their class or module, except in 3.2" {
	local names=('Shop::Cart\.check_out' 'Shop::Cart#pay' anonymous 'Shop::Priced#total') total

	[[ $(ruby -v) != 'ruby 3.2.'* ]] || names=(check_out pay anonymous total)
	total=${names[3]}
	start_target ruby "$SCRIPT"
	profile classes
	assert_all "$(frames '<main>' "${names[@]}");each_index[^;]*$(frames "block in $total");each_index[^;]*$(frames "block \\(2 levels\\) in $total" split)" ';split '
}

@test "ruby: a long method has its exact line" {
	start_target ruby "$SCRIPT"
	assert_split_under long ';long long.rb:402_\[j\]'
}

@test "ruby: recursion has its exact depth, or is marked as cut" {
	start_target ruby "$SCRIPT"
	profile shallow
	assert_all "$(frames '<main>')($(frames deep)){51}$(frames split)" ';split '
	profile deep --stack-depth 1024
	assert_all "^ruby;\[cut\]($(frames deep))+$(frames split)" ';split '
	profile nested
	assert_all "^ruby;\[cut\].*;each_index[^;]*$(frames 'block in nested' nested split)" ';split '
}

@test "ruby: native code that calls a block stands between its C method and the block" {
	local callers

	callers="$(frames sorting repeat 'block in sorting');sort_\[j\](;[^; ]*)*;qsort_r(;[^; ]*)*"
	start_target ruby "$SCRIPT"
	profile sort
	assert_all "$callers" ';qsort_r'
	assert_equal "$(samples "$callers$(frames 'block \(2 levels\) in sorting')")" "$(samples '2 levels')"
	(($(samples '2 levels') > 20))
}

@test "ruby: --stack has the methods and lines of a thread" {
	start_target ruby "$SCRIPT"
	start_tool gclat -p "$TARGET" --stack --json --slower 0
	ask_target collect
	stop_tool
	assert_json 'of("pause") | map([[.stack, .stack_locations] | transpose[] |
		select(.[0] | test("split.rb|broken")) | "\(.[0]):\(.[1].line)"]) | unique' \
		"[[\"collect $SCRIPT:$(line collect)\",\"block in <main> $SCRIPT:$(line collector)\"]]"
}

@test "an unknown release of Ruby gets one warning, and native frames" {
	local app=$BATS_TEST_TMPDIR/app

	cc -O2 -rdynamic -D_GNU_SOURCE -I "$ROOT/libcommon" -o "$app" "${SCRIPT%/*}/work.c" -x c - \
		<<<'const int ruby_api_version[] = { 9, 9, 0 };'
	start_target "$app"
	profile "split 300"
	assert_equal "$(grep -c 'Ruby 9.9 cannot be read' <<<"$stderr")" 1
	assert_share ';main;.*split;' . 90 100
}
