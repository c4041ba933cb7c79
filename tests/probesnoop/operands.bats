#!/usr/bin/env bats
# Arguments are read wherever compilers leave them, and one that cannot be read costs no other.

load ../lib/probesnoop

SOURCE=$ROOT/tests/fixtures/snoop/compiled.c

require_x86() {
	[[ $(uname -m) == x86_64 ]] || skip "the kernel is not for x86-64"
}

assert_probe() {
	assert_json "of(\"event\") | map(select(.name == \"$1\").args)" "[$2]"
}

# build_and_trace COMPILER FLAG...: $notes is then what the compiler wrote.
build_and_trace() {
	local program=$BATS_TEST_TMPDIR/compiled

	echo "$*"
	"$@" "$SOURCE" -o "$program"
	notes=$(readelf --notes "$program")
	run -0 --separate-stderr probesnoop --json 'compiled:*' -- "$program"
}

check_build() {
	build_and_trace "$@"
	assert_json 'of("event") | map({(.name): .args}) | add | del(.awkward)' '{
		"narrow": [-5, 65535, -7],
		"constants": [-1, 4294967295, 0, -5000000000],
		"global": [-12, 13],
		"element": [100, 102, -103, 2],
		"global_element": [-103, 3],
		"reals": [-1234.5678, 0.1],
		"twelve": [-128, 255, -32768, 65535, -2147483648, 4294967295,
			-9007199254740991, 9007199254740991, 9, 10, 11, 12]}'
	assert_json 'of("event")[] | select(.name == "awkward").args
		| [.[0] // 77, .[1] // 2.5, .[2], .[3]]' '[77, 2.5, null, 14]'
}

check_compiler() {
	local level

	for level in -O0 -O2; do
		check_build "$@" "$level" -fPIE -pie
		check_build "$@" "$level" -fno-pie -no-pie
	done
}

@test "what gcc emits, at -O0 and -O2, PIE or not" {
	check_compiler gcc
}

@test "what clang emits" {
	check_compiler clang
}

@test "what both emit in Intel's syntax" {
	require_x86
	check_compiler gcc -masm=intel
	check_compiler clang -masm=intel
}

@test "a symbol that was stripped costs the one argument that names it" {
	require_x86
	build_and_trace gcc -O2 -s -fPIE -pie
	assert_regex "$notes" '-4@8\+pair\(%rip\)'
	assert_probe global '[null, 13]'
	assert_probe global_element '[-103, 3]'

	build_and_trace gcc -O2 -s -fno-pie -no-pie
	assert_regex "$notes" '-4@table\(,%rdi,4\)'
	assert_probe global '[null, 13]'
	assert_probe global_element '[null, 3]'
	assert_probe element '[100, 102, -103, 2]'
}

@test "what clang emits for aarch64 is understood" {
	local level object=$BATS_TEST_TMPDIR/compiled.o

	for level in -O0 -O2; do
		clang --target=aarch64-linux-gnu "$level" -idirafter "/usr/include/$(gcc -dumpmachine)" \
			-c "$SOURCE" -o "$object"
		run -0 probelist --sites --json "$object"
		assert_json 'map({(.name): .sites[0].args | map(.type // "unknown") | join(" ")}) | add' '{
			"narrow": "int8 uint16 int32",
			"constants": "int32 uint32 int32 int64",
			"global": "int32 int32",
			"element": "int32 int32 int32 int64",
			"global_element": "int32 int64",
			"reals": "double float",
			"awkward": "int32 double unknown int32",
			"twelve": "int8 uint8 int16 uint16 int32 uint32 int64 uint64 int32 int32 int32 int32"}'
	done
}

@test "forms that compilers seldom emit; what cannot be read is unknown, not 0" {
	require_x86
	run -0 --separate-stderr probesnoop --json 'written:*' -- "$FIXTURES/snoop/written" <<<forms
	assert_json 'of("event") | map({(.name): .args}) | add' '{
		"stack_top": [41], "minus_one": [-1, 4294967295], "high_byte": [2, -7, 65529],
		"unsized": [-7, 41], "symbol": [-101, 102, -101],
		"vector": [null, -7], "too_wide": [null, -7], "thread_local": [null, -7],
		"label": [null, -7], "unmapped": [null, -7]}'
}

@test "strings on untouched pages, at the end of a mapping, and without a NUL" {
	snoop edges text -a str,arg0:str:arg1
	assert_args '[["untouched", "untouched"], ["straddles", "straddles"], ["last", "last"],
		[null, "no NUL"], ["prefix and more", "prefix"], ["a", "a\u0000b"], ["negative", null]]'
}

# check_nops CODE: the fixture keeps a value in its red zone, and dies if that is overwritten.
check_nops() {
	require_x86
	start_target "$FIXTURES/snoop/written"
	start_tool probesnoop -p "$TARGET" --json '*_nop'
	ask_target 'nops 101'
	ask_target code
	stop_tool
	assert_json 'of("event") | map([.name] + .args)
		== [range(101) as $i | ("long_nop", "short_nop") | [., 42, 41, -101, $i]]'
	ask_target 'nops 1'
	ask_target code
	end_target
	assert_equal "$(grep ^code "$BATS_TEST_TMPDIR/target.out" | xargs)" "code $1 code 9066 900f"
}

@test "a ten-byte nop after the probe becomes a call, and a five-byte one is left alone" {
	probesnoop --check | grep -qE '^long_nop +yes' || skip "the kernel does not optimise long nops"
	check_nops '9048 cc0f'
}

@test "without that feature both probes are breakpoints at the note's address" {
	PROBEKIT_DISABLE=long_nop check_nops 'cc66 cc0f'
}
