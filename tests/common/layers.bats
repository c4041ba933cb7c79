#!/usr/bin/env bats
# scripts/check-layers, on a small source tree in which each test plants one violation.

load ../lib/helpers

# plant PATH LINE...: appends to a file of the tree.
plant() {
	mkdir -p "${1%/*}"
	printf '%s\n' "${@:2}" >>"$1"
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	plant bpf/include/cell.h ''
	plant bpf/net/record.h '#include "bpf/include/cell.h"'
	plant libcommon/util/vec.h '#include "bpf/include/cell.h"' 'int vec(void);'
	plant libcommon/util/vec.c '#include "util/vec.h"' 'int vec(void) { return 0; }'
	plant libcommon/report/row.h '#include "util/vec.h"'
	plant libcommon/report/output.h ''
	plant libcommon/trace/link.h '#include <bpf/libbpf.h>' '#include "bpf/net/record.h"'
	plant libcommon/proto/http1/parse.h '#include "util/vec.h"'
	plant libcommon/run/loop.c '#include "util/vec.h"' 'int loop(void) { return vec(); }'
	plant tools/one/main.h '#include "proto/http1/parse.h"'
	plant tools/one/main.c 'int option(void);' 'int main(void) { return option(); }'
	plant tools/one/option.c 'int option(void) { return 0; }'
}

check_layers() {
	local source files

	mapfile -t files < <(find -- * -name '*.[ch]' | sort)
	for source in "${files[@]}"; do
		[[ $source == *.c ]] || continue
		mkdir -p "build/obj/${source%/*}"
		cc -iquote . -I libcommon -c "$source" -o "build/obj/${source%.c}.o"
		files+=("build/obj/${source%.c}.o")
	done
	run "$ROOT/scripts/check-layers" "${files[@]}"
}

# assert_complaint LINE...: the checker fails and prints just these lines, in any order.
assert_complaint() {
	check_layers
	assert_failure 1
	assert_equal "$(tr -d '\t' <<<"$output" | sort)" "$(printf '%s\n' "$@" | sort)"
}

@test "a tree that keeps the rules passes, though two tools use the same names" {
	plant tools/two/main.c 'int main(void) { return 0; }'
	plant tools/two/option.c 'int main(void);' 'int option(void) { return main(); }'
	check_layers
	assert_success
	assert_output ''
}

@test "a folder that is no layer" {
	plant libcommon/misc/x.h ''
	check_layers
	assert_failure 1
	assert_output --partial 'libcommon/misc/x.h: not in a layer'
}

@test "an include of a higher layer, from a subfolder" {
	plant libcommon/runtime/v8/x.h '#include "proto/http1/parse.h"'
	assert_complaint 'libcommon/runtime/v8/x.h:1: includes proto/http1/parse.h, but proto is above runtime'
}

@test "a call of a higher layer, with no include" {
	plant libcommon/cli/x.c 'int loop(void);' 'int x(void) { return loop(); }'
	assert_complaint 'libcommon/cli/x.c: uses loop of libcommon/run/loop.c, but run is above cli'
}

@test "BPF below the trace layer" {
	plant libcommon/probe/x.h '#include <bpf/bpf.h>' '#include "x.skel.h"' '#include "bpf/net/record.h"'
	assert_complaint 'libcommon/probe/x.h:'{'1: includes bpf/bpf.h','2: includes x.skel.h','3: includes bpf/net/record.h'}', but trace is above probe'
}

@test "libcommon or a tool in bpf/" {
	plant bpf/x.h '#include "util/vec.h"' '#include "../tools/one/main.h"'
	assert_complaint 'bpf/x.h:1: includes util/vec.h, but bpf/ may not depend on libcommon/' \
		'bpf/x.h:2: includes ../tools/one/main.h, but bpf/ may not depend on tools/'
}

@test "a tool in libcommon" {
	plant libcommon/run/x.h '#include "tools/one/main.h"'
	plant libcommon/run/x.c 'int option(void);' 'int x(void) { return option(); }'
	assert_complaint 'libcommon/run/x.'{'h:1: includes tools/one/main.h','c: uses option of tools/one/option.c'}', but libcommon/ may not depend on tools/'
}

@test "BPF or printing in a parser, directly or through a header" {
	plant libcommon/proto/x.h '#include <bpf/libbpf.h>' '#include "x.skel.h"' '#include "trace/link.h"' \
		'#include "report/row.h"' '#include "report/output.h"'
	assert_complaint \
		'libcommon/proto/x.h:'{'1: includes bpf/libbpf.h','2: includes x.skel.h','3: includes trace/link.h'}', but proto may not reach (libbpf or a skeleton)' \
		'libcommon/proto/x.h:4: includes report/row.h, but proto may not reach libcommon/report/row.h' \
		'libcommon/proto/x.h:5: includes report/output.h, but proto may not reach libcommon/report/output.h'
}

@test "a cycle of includes, in each part of the tree" {
	local folder expected=()

	for folder in libcommon/util tools/one bpf/net sdk/src; do
		plant $folder/a.h ''
		plant $folder/a.c '#include "b.h"'
		plant $folder/b.h '#include "a.h"'
		expected+=('a cycle:' "$folder/a.c:1: includes b.h" "$folder/b.h:1: includes a.h")
	done
	assert_complaint "${expected[@]}"
}

@test "a cycle through a function that another file's header declares" {
	plant libcommon/util/vec.h 'int grow(void);'
	plant libcommon/util/vec.c 'int push(void) { return grow(); }'
	plant libcommon/util/grow.c '#include "util/vec.h"' 'int grow(void) { return 0; }'
	assert_complaint 'a cycle:' 'libcommon/util/grow.c:1: includes util/vec.h' \
		'libcommon/util/vec.c: uses grow of libcommon/util/grow.c'
}

@test "a cycle that only the linker sees" {
	plant tools/one/option.c 'int main(void);' 'int again(void) { return main(); }'
	assert_complaint 'a cycle:' 'tools/one/main.c: uses option of tools/one/option.c' \
		'tools/one/option.c: uses main of tools/one/main.c'
}
