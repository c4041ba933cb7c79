#!/usr/bin/env bats
# docs/limits.md against the constants of the source.

load ../lib/helpers

# Named like limits, but no input runs into them: they bound a search, a cache or a piece of work.
INNER=(ARG_NAME_MAX ARG_TEXT_MAX FETCHES_MAX FIELDS_MAX FRAME_MAX FRAME_USUAL_MAX GLOB_STEPS_MAX
	HOOKS_MAX HOOK_ARGS_MAX INLINE_LOCALS_MAX INSTRUCTION_MAX LENGTH_MAX NAME_TEXT_MAX NEAREST_NAME_MAX
	PROLOGUE_MAX SCOPE_SLOTS_MAX SERIES_KEY_MAX SKIP_MAX SOCKET_ADDRESS_MAX SOURCES_MAX
	SPAN_ARGS_AT_MAX STACK_CHECK_MAX STATUS_FIELDS_MAX THREADS_MAX WANTED_NAME_MAX WINDOW_MAX)

declare -gA UNITS=([KiB]='1 << 10' [MiB]='1 << 20' [GiB]='1 << 30' [years]='365 * 86400 * 10 ** 9')

# "NAME EXPRESSION" for each. Files may each have their own of one name.
constants() {
	grep -rhoP '^#define \K[A-Z0-9_]+ [(0-9][^/\\]*' "$ROOT"/{bpf,libcommon,tools,sdk} --include '*.[ch]' |
		sed -E 's/([0-9])U(LL)?/\1/g'
}

# "FIGURE UNIT EXPRESSION" for each row that names a constant.
rows() {
	awk -F ' *[|] *' '$6 ~ /^`/ {
		gsub(/,/, "", $4); gsub(/`/, "", $6); split($4 " each", words, " "); print words[1], words[2], $6
	}' "$ROOT/docs/limits.md"
}

# The shell's arithmetic is C's, and follows the names in an expression as the preprocessor does.
@test "each figure in the table is that of its constant" {
	local all name value figure unit expression checked=0

	all=$(constants)
	while read -r name value; do local "$name=$value"; done <<<"$all"
	while read -r figure unit expression; do
		name=$(grep -oE '[A-Z][A-Z0-9_]+' <<<"$expression")
		while read -r name value; do
			local "$name=$value"
			((expression != figure * (${UNITS[$unit]:-1}))) || { ((++checked)) && continue 2; }
		done < <(grep "^$name " <<<"$all")
		fail "$expression is not $figure $unit"
	done < <(rows)
	assert [ "$checked" -gt 80 ]
}

@test "each constant that is named as a limit has a row" {
	run grep -vxFf <(rows | grep -oE '[A-Z][A-Z0-9_]+' && printf '%s\n' "${INNER[@]}") \
		<(constants | grep -oE '^\w+_(MAX|LIMIT)\w*')
	assert_output ''
}
