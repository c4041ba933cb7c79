#!/usr/bin/env bats
# cpuflame beside V8's own profiler. That one samples by the clock, so this needs a quiet machine.
# Only scripts/test-runtimes runs it.

load ../lib/helpers

@test "node: the TypeScript compiler's profile agrees with --cpu-prof" {
	local tsc

	require_tracing
	tsc=$(dirname "$(realpath "$(command -v tsc)")")/../lib/tsc.js
	cd "$BATS_TEST_TMPDIR"
	touch empty.ts
	cpuflame -F 999 --stack-depth 1024 -o ours.folded -- \
		node --cpu-prof --cpu-prof-name theirs.json "$tsc" --noEmit --lib esnext,dom empty.ts
	node "$ROOT/tests/fixtures/stacks/compare.js" ours.folded theirs.json tsc.js >&3
}
