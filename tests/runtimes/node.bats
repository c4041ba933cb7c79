#!/usr/bin/env bats
# cpuflame beside V8's own profiler. Only scripts/test-runtimes runs it.
# V8 samples by the clock, so its shares are those of CPU time only while neither its sampler nor
# the script waits for a CPU. Hence the real-time priority, and no background threads.

load ../lib/helpers

@test "node: the TypeScript compiler's profile agrees with --cpu-prof" {
	local tsc options=(--single-threaded)

	require_tracing
	tsc=$(dirname "$(realpath "$(command -v tsc)")")/../lib/tsc.js
	# There V8's profiler leaves out the functions that Maglev has inlined.
	[[ $(node --version) != v24.* ]] || options+=(--no-maglev-inlining)
	cd "$BATS_TEST_TMPDIR"
	touch empty.ts
	chrt -r 1 cpuflame -F 999 --buffer-size 64M --stack-depth 1024 -o ours.folded -- chrt -r 2 \
		node "${options[@]}" --cpu-prof --cpu-prof-name theirs.json \
		"$tsc" --noEmit --lib esnext,dom empty.ts
	node "$ROOT/tests/fixtures/stacks/compare.js" ours.folded theirs.json tsc.js >&3
}
