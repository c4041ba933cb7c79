#!/usr/bin/env bats
# Java frames. scripts/test-runtimes repeats the tests that begin with "jvm: " on other releases.
# shellcheck disable=SC2030,SC2031,SC2154 # Each test has its own variables, from helpers.bash.

# bats file_tags=alone

load ../lib/helpers
load ../lib/cpuflame

STACKS=$ROOT/tests/fixtures/stacks

setup_file() {
	javac -J-XX:TieredStopAtLevel=1 -d "$BATS_FILE_TMPDIR" "$ROOT/tests/fixtures/stacks/Split.java"
}

setup() {
	require_tracing
}

# With -Xbatch, code is compiled after a fixed amount of work, however busy the machine is.
start_split() {
	start_target java -XX:-UsePerfData -Xbatch -XX:CompileCommand=quiet "$@" -cp "$BATS_FILE_TMPDIR" Split
}

line_of() {
	grep -n "// $1\$" "$STACKS/Split.java" | cut -d : -f 1
}

# at METHOD [COMMENT]: a pattern for its frame, at the line that ends in that comment.
at() {
	echo "Split\\.$1 Split\\.java:$(line_of "${2:-$1}")_\\[j\\]"
}

# The buffer has room for the samples that come while the tool reads the JVM's symbols.
profile_split() {
	profile "split 1200" --lines --buffer-size 64M
}

# Every frame from the JVM's C++ up must be there, in order and at its line.
assert_split() {
	local outer heavy light

	outer="JavaCalls::call_helper[^;]*;call_stub_\\[j\\];$(at main run);Split\\.run [^;]*;Split\\.repeat [^;]*;[^;]*applyAsLong[^;]*"
	heavy="$(at split split-heavy);$(at heavy);$(at spin)"
	light="$(at split split-light);$(at light);$(at spin)"
	assert_share "$heavy" "$heavy|$light" 70 80
	assert_share "^java;[^[].*$outer;($heavy|$light)" 'Split\.spin' 95 100
}

@test "jvm: 3 to 1 with lines, interpreted" {
	start_split -Xint
	profile_split
	assert_split
}

@test "jvm: 3 to 1 with lines, compiled" {
	start_split -XX:CompileCommand='dontinline,Split::*'
	ask_target "split 100"
	profile_split
	assert_split
}

@test "jvm: 3 to 1 with lines, inlined" {
	start_split -XX:CompileCommand=dontinline,Split::spin -XX:CompileCommand=inline,Split::{heavy,light} \
		-XX:CompileCommand=compileonly,Split::{split,spin,heavy,light} -XX:-TieredCompilation -XX:CompileThreshold=500
	ask_target "split 100"
	profile_split
	assert_split
}

@test "jvm: with DebugNonSafepoints, an inlined loop has its own frame" {
	start_split -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints -XX:CompileCommand=inline,Split::{heavy,light,spin} \
		-XX:-TieredCompilation -XX:CompileThreshold=500
	ask_target "split 100"
	profile_split
	assert_split
}

@test "jvm: stacks are whole in prologues, epilogues, stubs and native methods, and in other threads" {
	local flag

	for flag in -Xint -XX:TieredStopAtLevel=1 -XX:MaxRecursiveInlineLevel=0; do
		start_split "$flag"
		profile "calls 300" --buffer-size 64M
		assert_share '^java;[^[].*;Split\.main [^;]*;Split\.run [^;]*;Split\.repeat .*;Split\.lambda[^;]*;Split\.calls' \
			'Split\.calls' 99 100
		assert_share '^java;\[broken\]' '^java;' 0 2
	done
	start_profile --buffer-size 64M
	ask_target "deflate 300"
	ask_target "copy 300"
	ask_target "thread 300"
	stop_tool
	assert_share '^java;[^[].*;Split\.main .*;Split\.deflate .*\.deflateBytesBytes [^;]*;Java_java_util_zip_Deflater_deflateBytesBytes' \
		Deflater_deflateBytesBytes 99 100
	assert_share '^java;[^[].*;Split\.main .*;Split\.repeat .*;StubRoutines' ';StubRoutines' 99 100
	assert_share '^worker;[^[].*;java\.lang\.Thread\.run Thread\.java.*;Split\.spin' '^worker;.*Split\.spin' 99 100
}

@test "jvm: a blocked thread shows its Java frames" {
	start_split
	start_tool cpuflame -p "$TARGET" --off-cpu --lines --format folded
	ask_target "sleep 100"
	stop_tool
	assert_all "^java;[^[].*;$(at main run);$(at run sleep);java\.lang\.Thread\.sleep .*;JVM_Sleep.*_\[k\]" ';JVM_Sleep'
	assert_all '^(\[idle\];)?Finalizer;(\[idle\];)?[^[].*FinalizerThread\.run .*;JVM_MonitorWait;' '(^|;)Finalizer;'
}

@test "--stack shows Java frames, of a thread that is about to block" {
	start_split
	start_tool probesnoop -p "$TARGET" --json --stack hotspot:thread__sleep__begin
	ask_target "sleep 1"
	stop_tool
	assert_json 'of("event")[0].stack | map(select(test("\\.java$|call_stub")))' \
		'["java.lang.Thread.sleep Thread.java", "Split.run Split.java", "Split.main Split.java", "call_stub"]'
	assert_json 'of("event")[0].stack_locations | map(select(.file == "Split.java") | .line)' \
		"[$(line_of sleep), $(line_of run)]"
}
