#!/usr/bin/env bats
# The fuzzers' corpus: inputs to start from, and those that once broke a parser.

load ../lib/helpers

@test "each parser keeps its promises on its corpus" {
	local corpus inputs

	for corpus in "$ROOT"/tests/fuzz/corpus/*; do
		inputs=("$corpus"/*)
		run -0 --separate-stderr "$BUILD/fuzz/${corpus##*/}_fuzz" "${inputs[@]}"
		assert_output "${#inputs[@]}"
	done
}
