#!/usr/bin/env bats
# gclat against each runtime's own account of its pauses.

load helpers

setup() {
	require_tracing
}

start_python() {
	start_target "$PYTHON" "$ROOT/tests/fixtures/gc_account.py"
}

# check_against_account RUNTIME YOUNG_KIND OLD_KIND
# Traces the target while it makes garbage. The counts by kind are the target's own, and the
# total time is within 10% of it.
check_against_account() {
	local runtime=$1 young=$2 old=$3

	start_tool gclat -p "$TARGET" --json
	ask_target churn
	stop_tool
	ask_target account

	assert_json "$REPLY | has(\"$young\") and has(\"$old\")"
	assert_json 'of("histogram") | map(.key.runtime) | unique' "[\"$runtime\"]"
	assert_json 'of("histogram") | map({(.key.kind): .count}) | add' \
		"$(json "$REPLY | map_values(.count)")"
	assert_json "(of(\"histogram\") | map(.sum) | add) / ($REPLY | map(.sum) | add) |
		if . > 0.9 and . < 1.1 then true else . end"
	assert_nothing_lost
}

@test "on Node with no flags and no probes it agrees with perf_hooks" {
	start_target node "$ROOT/tests/fixtures/gc_account.js"
	check_against_account node minor major
}

@test "on Python it agrees with gc.callbacks" {
	start_python
	check_against_account python gen0 gen2
}

@test "so it does through perf events" {
	start_python
	PROBEKIT_DISABLE=uprobe_multi check_against_account python gen0 gen2
}

@test "the runtime is known by what the process maps, not by its name" {
	start_target "$(private_copy "$PYTHON")" "$ROOT/tests/fixtures/gc_account.py"
	check_against_account python gen0 gen2
}

@test "--slower 0 prints each pause, in order" {
	local generation

	start_python
	start_tool gclat -p "$TARGET" --json --slower 0
	for generation in 1 0 2 0; do
		ask_target "collect $generation"
	done
	stop_tool
	assert_json 'of("pause") | map(.kind)' '["gen1", "gen0", "gen2", "gen0"]'
	assert_json 'of("pause") | map([.runtime, .pid, .tid]) | unique' "[[\"python\", $TARGET, $TARGET]]"
	assert_json '(of("pause") | map(.duration_ns) | add) == (of("histogram") | map(.sum) | add)'
}

@test "text has a summary and a histogram for each kind, then the time paused" {
	local generation

	start_python
	start_tool gclat -p "$TARGET"
	for generation in 0 0 2 0; do
		ask_target "collect $generation"
	done
	stop_tool
	assert_line --regexp 'gen0.* samples 3 min '
	assert_line --regexp 'gen2.* samples 1 min '
	assert_line '@us[python, gen0]:'
	assert_equal "$(grep -E '^\[.{23} \|[@ ]{52}\|$' <<<"$output" | cut -c 17-24 | jq -s add)" 4
	assert_line --regexp "^PID $TARGET paused .* in 4 pauses: [0-9.]+% of "
}

@test "a process with no known runtime is an error" {
	start_target "$FIXTURES/spans"
	assert_error 1 'no garbage collector.*node' gclat -p "$TARGET"
}

@test "--runtime leaves the others out" {
	start_python
	assert_error 1 '[Nn]ode' gclat -p "$TARGET" --runtime node
	assert_error 2 'cobol.*python' gclat -p "$TARGET" --runtime cobol
}
