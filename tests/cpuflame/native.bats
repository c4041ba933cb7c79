#!/usr/bin/env bats
# Stacks of C and Go, with their lines and inlined functions, against those of gdb and Go's profiler.
# shellcheck disable=SC2030,SC2031,SC2154 # Each test has its own variables, from helpers.bash.

load ../lib/helpers
load ../lib/cpuflame

STACKS=$ROOT/tests/fixtures/stacks

setup() {
	require_tracing
	cd "$BATS_TEST_TMPDIR" || return
}

# build [FLAG...]: builds ./app from native.c.
build() {
	"${COMPILER:-cc}" -O2 -g -D_GNU_SOURCE "$@" -o app "$STACKS/native.c"
}

# record WAY [OPTION...]
record() {
	run -0 --separate-stderr cpuflame -F 999 --buffer-size 32M --format folded "${@:2}" -- ./app "$1"
}

# assert_most PART WHOLE LEAST: at least that percentage of the samples that match WHOLE match PART.
assert_most() {
	local part whole

	whole=$(samples "$2")
	part=$(output=$(grep -E -- "$2" <<<"$output") samples "$1")
	((whole >= 10 && part * 100 >= $3 * whole)) || fail "$part of $whole samples match '$1': $output"
}

# The distinct lists of spin's callers in $output.
callers() {
	sed -nE 's/^app;(.*);(main\.)?spin[ ;].*/\1/p' <<<"$output" | sort -u
}

# The C library's functions have aliases, so only the number and order of its frames are compared.
own_frames() {
	awk -F ';' '{ for (i = 1; i <= NF; i++) print $i ~ /native\.c:/ ? $i : "-" }'
}

assert_as_gdb() {
	local expected

	expected=$(gdb -batch -nx -x "$STACKS/backtrace.py" --args ./app "$1" 2>&1 | sed -n 's/^callers: //p')
	assert_regex "$expected" ';work [^;]*:[0-9]+;outer [^;]*:[0-9]+;inner [^;]*:[0-9]+$'
	record "$1" --lines
	assert_equal "$(callers | own_frames)" "$(own_frames <<<"$expected")"
	assert_most '^app;[^[]|^app;\[libc' ';spin ' 100
}

@test "callers, their lines and inlined functions are gdb's, on every kind of stack" {
	local way

	build
	for way in qsort sigaltstack makecontext clone thread; do
		assert_as_gdb "$way"
	done
}

@test "so they are with only .debug_frame, from clang, and in DWARF 4" {
	COMPILER=clang build -gdwarf-4 -fno-asynchronous-unwind-tables
	assert_as_gdb call
}

@test "so they are from a compressed debug file that shares entries through dwz" {
	build -fno-asynchronous-unwind-tables
	cp app twin
	dwz -m common.debug app twin
	objcopy --only-keep-debug --compress-debug-sections app app.debug
	objcopy --strip-all --add-gnu-debuglink=app.debug app
	assert_as_gdb call
}

@test "without --lines, a native frame's name is only its function" {
	build
	record call
	assert_most ';main;work;outer;inner;spin[ ;]' ';spin' 100
}

@test "functions are named from .gnu_debugdata" {
	build
	objcopy --only-keep-debug app symbols
	strip --strip-debug symbols
	xz symbols
	objcopy --strip-all --add-section .gnu_debugdata=symbols.xz app
	record call
	assert_most '^app;_start;.*;main;work;spin[ ;]' ';spin' 100
}

# Its _start and clone() have symbols of no size, and so are named after the file.
@test "musl, which has neither unwinding tables nor frame pointers, loses no caller" {
	[[ $(uname -m) == x86_64 ]] || skip "epilogues are read on x86-64 only"
	COMPILER=musl-gcc build
	record qsort
	assert_most '^app;\[app\];[^;]*libc[^;]*;main;.*qsort.*;compare;work;outer;inner;spin' ';spin' 100
	record signal
	assert_most ';main;interrupt;raise;[^;]*;\[signal\];on_signal;work;' ';spin' 100
	record memset
	assert_most ';main;fill[ ;]' . 90
	record thread
	assert_most '^app(;[^;]*libc[^;]*){2};in_thread;work;' ';spin' 100
}

@test "with static musl, stacks begin at the entry of the program or thread" {
	[[ $(uname -m) == x86_64 ]] || skip "epilogues are read on x86-64 only"
	COMPILER=musl-gcc build -static
	record call
	assert_most '^app;\[app\];libc_start_main_stage2;main;work;' ';spin' 100
	record thread
	assert_most '^app;\[app\];start;in_thread;work;' ';spin' 100
}

@test "a _start with no unwinding table, as old toolchains have, is the root" {
	build
	objcopy -R .eh_frame -R .eh_frame_hdr app
	record call
	assert_most '^app;_start;__libc_start_main;.*main;work;' ';spin' 100
}

@test "a caller that cannot be found is marked, though the frame pointer is 0" {
	[[ $(uname -m) == x86_64 ]] || skip "it is written for x86-64"
	cat >lost.c <<-'END'
		#include <time.h>
		#include <unistd.h>
		void lost(void);
		void spin(void) { for (volatile int i = 0; ++i % 1000000 || clock() < 200000;); _exit(0); }
		__asm__(".text; .type lost, @function; lost: xor %ebp, %ebp; sub $4104, %rsp;"
			"call spin; hlt; .size lost, . - lost");
		int main(void) { lost(); }
	END
	cc -O2 -o app lost.c
	record lost
	assert_most '^app;\[broken\];lost;spin' ';spin' 100
}

@test "go: callers, their lines and inlined functions are those of Go's profiler, when stripped too" {
	local expected

	CGO_ENABLED=0 go build -ldflags='-s -w' -o app "$STACKS/runtime.go"
	./app inline expected.pprof
	# Go's profiler leaves out goexit, which is the outermost frame of every goroutine.
	expected=$("$PYTHON" "$STACKS/go_callers.py" < <(go tool pprof -raw -symbolize=none expected.pprof))
	assert_regex "$expected" ';main.inline [^;]*;main.outer [^;]*;main.inner [^;]*:[0-9]+$'
	record inline --lines
	assert_equal "$(callers | sed 's/^runtime.goexit [^;]*;//')" "$expected"
}

@test "go: work on the system stack and in signal handlers is under the goroutine's function" {
	CGO_ENABLED=0 go build -ldflags='-s -w' -o app "$STACKS/runtime.go"
	record grow
	assert_most '^app;runtime.goexit;main.grow.func1;(main.recurse;)+runtime.morestack;' \
		'runtime.morestack;.*copystack' 90
	record trace
	assert_most '^app;runtime.goexit;runtime.main;main.main;main.trace;runtime.Callers;runtime.callers;runtime.systemstack;' \
		';runtime.callers.func1' 97
	[[ $(uname -m) == x86_64 ]] || return 0
	record signal
	assert_most '^app;runtime.goexit;runtime.main;main.main;.*;\[signal\];runtime.sigtramp' ';runtime.sigtramp' 90
}

@test "go: C code is under the Go function that called it" {
	cat >cgo.go <<-'END'
		package main

		/*
		#cgo CFLAGS: -O2 -g -fomit-frame-pointer
		static volatile int count;
		__attribute__((noinline)) static void count_up(void) { for (int i = 0; i < 1000000; i++) count++; }
		__attribute__((noinline)) static void in_c(void) { count_up(); count++; }
		*/
		import "C"

		//go:noinline
		func callC() { C.in_c() }

		func init() { ways["cgo"] = callC }
	END
	cp "$STACKS/runtime.go" .
	CGO_ENABLED=1 CC=cc go build -o app runtime.go cgo.go
	record cgo
	assert_most ';main.main;main.callC;main._Cfunc_in_c[^;]*;runtime.cgocall;runtime.asmcgocall[^;]*;.*in_c;count_up' \
		';count_up' 99
}
