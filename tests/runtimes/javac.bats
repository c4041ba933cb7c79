#!/usr/bin/env bats
# cpuflame on a real Java program. It takes a minute, so only scripts/test-runtimes runs it.
# shellcheck disable=SC2154 # The variables come from bats and helpers.bash.

export PATIENCE=300

load ../lib/helpers
load ../lib/cpuflame

setup() {
	require_tracing
}

# recorded_share METHOD: the percentage of Flight Recorder's samples of javac that include it.
recorded_share() {
	awk -v RS='jdk.ExecutionSample' -v method="$1(" '/JavaCompiler.compile\(/ { all++; part += index($0, method) > 0 }
		END { if (all < 200) exit 1; printf "%.0f", 100 * part / all }' "$BATS_TEST_TMPDIR/recorded"
}

@test "jvm: 97% of javac's stacks are whole, and its phases agree with its own account and Flight Recorder" {
	local phase share in_java='.*\.java_\[j\] [0-9]+$'

	cd "$BATS_TEST_TMPDIR"
	javac -d . "$ROOT/tests/fixtures/stacks/Compile.java"
	echo '<configuration version="2.0"><event name="jdk.ExecutionSample"><setting name="enabled">true</setting>
		<setting name="period">10 ms</setting></event></configuration>' >samples.jfc
	start_target java -cp . Compile "$ROOT"/tests/fixtures/{gc,stacks}/*.java
	ask_target 3000
	jcmd "$TARGET" JFR.configure stackdepth=512
	jcmd "$TARGET" JFR.start name=javac settings="$PWD/samples.jfc"
	profile 15000 -F 199
	jcmd "$TARGET" JFR.dump name=javac filename="$PWD/javac.jfr"
	jfr print --stack-depth 512 --events jdk.ExecutionSample javac.jfr >recorded
	assert_share '^java;[^[].*;Compile\.main ' '^java;' 97 100
	for phase in enterTrees generate; do
		share=$(said target "$phase")
		echo "# $phase: $share% by javac, $((100 * $(samples "JavaCompiler\.$phase ") / $(samples 'JavaCompiler\.compile ')))% here, $(recorded_share "JavaCompiler.$phase")% in Flight Recorder" >&3
		assert_share "JavaCompiler\.$phase " 'JavaCompiler\.compile ' $((share - 3)) $((share + 3))
	done
	# That of JDK 11 is itself 6 points from javac's account, so it is no reference.
	[[ $(javac -version) != 'javac 11.'* ]] || return 0
	# Flight Recorder drops samples in native code and stubs, so the comparison does too.
	for phase in parseFiles enterTrees attribute flow desugar generate; do
		share=$(recorded_share "JavaCompiler.$phase")
		echo "# $phase: $share% in Flight Recorder, $((100 * $(samples "JavaCompiler\.$phase $in_java") / $(samples "JavaCompiler\.compile $in_java")))% here" >&3
		assert_share "JavaCompiler\.$phase $in_java" "JavaCompiler\.compile $in_java" $((share - 5)) $((share + 5))
	done
}
