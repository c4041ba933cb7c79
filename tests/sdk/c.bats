#!/usr/bin/env bats
# The SDK's headers, under every way of building, and as other tracers see them.

load ../lib/helpers

SOURCES=$ROOT/tests/sdk/c
STRICT=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wundef -Werror -I"$BUILD/sdk/include")
FIRST_SIX='-1 65535 -3 4000000000 -5000000000 18446744073709551615'

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# build COMPILER static|shared [FLAG...]: makes ./app, and fails if anything is printed.
build() {
	local cc=("$1" "${STRICT[@]}" -O2 "${@:3}") language=(-std=c11) library=libpart.a

	[[ $1 != *++ ]] || language=(-x c++ -std=c++11 -Wold-style-cast)
	rm -f app libpart.*
	{
		"${cc[@]}" "${language[@]}" -Wno-unused-command-line-argument -c "$SOURCES/main.c"
		"${cc[@]}" "${language[@]}" -Wno-unused-command-line-argument -fPIC -c "$SOURCES/library.c"
		if [[ $2 == shared ]]; then
			library=$PWD/libpart.so
			"${cc[@]}" -shared library.o -o "$library"
		else
			ar rcs $library library.o
		fi
		"${cc[@]}" main.o "$library" -o app
	} 2>&1 | tee build.log
	assert [ ! -s build.log ]
}

# Builds, and checks each probe's count and arguments.
works() {
	require_tracing
	echo "built with: $*"
	build "$@"
	start_target ./app
	start_tool probesnoop -p "$TARGET" --json 'app:*' 'both:*' 'library:*' 'probekit:span__end'
	ask_target fire
	assert_equal "$REPLY" '1 1'
	end_target
	collect_tool
	assert_json 'of("event") | map("\(.provider):\(.name)")' '["app:twelve", "app:real", "app:counted", "both:inlined",
		"library:work", "both:inlined", "probekit:span__end", "probekit:span__end"]'
	# As text, because jq would round the wide ones.
	assert_output --regexp -- '-1,[^,]*65535,[^,]*-3,[^,]*4000000000,[^,]*-5000000000,[^,]*18446744073709551615,'
	assert_json 'of("event") | map([.args[]]) | [.[0][6, 7, 8, 11], .[1], .[3][0], .[5][0]]' \
		'[-7, -2, 1, 5, [0.5, -2.25, -3], 1, 2]'
	assert_nothing_lost
}

@test "C and C++ with gcc and clang, in static and shared libraries" {
	for compiler in gcc clang g++ clang++; do
		works $compiler static -O0
		works $compiler shared
	done
}

@test "--gc-sections with ld, lld and mold" {
	for linker in bfd lld mold; do
		for compiler in gcc g++; do
			works $compiler static -fuse-ld=$linker -ffunction-sections -fdata-sections \
				-Wl,--gc-sections,-z,relro,-z,now
		done
		works clang shared -fuse-ld=$linker -Wl,--gc-sections
	done
}

@test "link-time optimisation, and executables that are static or not position-independent" {
	works gcc static -flto
	works g++ shared -flto
	works clang static -flto -fuse-ld=lld
	works clang++ static -flto=thin -fuse-ld=lld -Wl,--gc-sections
	works gcc static -static
	works gcc static -fno-pie -no-pie
}

@test "arguments are evaluated only while a tracer is attached to that probe" {
	require_tracing
	build gcc static
	start_target ./app
	ask_target fire
	assert_equal "$REPLY" '0 0'
	start_tool probesnoop -p "$TARGET" app:twelve
	ask_target fire
	assert_equal "$REPLY" '0 0'
	stop_tool
	start_tool probesnoop -p "$TARGET" app:counted
	ask_target fire
	assert_equal "$REPLY" '1 1'
	stop_tool
	ask_target fire
	assert_equal "$REPLY" '1 0'
}

@test "PK_DISABLE leaves no note, no evaluation and no warning" {
	for compiler in gcc clang g++ clang++; do
		build $compiler static -DPK_DISABLE
		run readelf --sections --notes --wide app
		refute_output --regexp 'stapsdt|\.probes'
		assert_equal "$(./app <<<fire)" $'ready\ndone 0 0'
	done
}

@test "a thirteenth argument does not compile" {
	run gcc "${STRICT[@]}" -fsyntax-only -include probekit/probe.h -x c - \
		<<<'void f(void) { PK_PROBE(a, b, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13); }'
	assert_failure
	assert_output --partial TOO_MANY
}

@test "C++ can include the headers inside extern \"C\"" {
	g++ "${STRICT[@]}" -fsyntax-only -I"$SOURCES" -x c++ - <<<$'extern "C" {\n#include "library.h"\n}'
}

@test "readelf sees each probe with a semaphore" {
	build gcc static
	run readelf --notes app
	assert_output --regexp 'Provider: app\s+Name: twelve\s+Location: [^A]+Arguments:( -?[48]@\S+){12}'
	assert_output --regexp 'Provider: library\s+Name: work'
	refute_output --partial 'Semaphore: 0x0000000000000000'
}

@test "gdb stops at a probe and reads its twelve arguments" {
	build gcc static
	echo fire >input
	# shellcheck disable=SC2016 # They are gdb's variables.
	run gdb -batch -nx -ex 'break -probe-stap app:twelve' -ex 'run <input' \
		-ex "printf \"%d: %d %u %d %u %ld %lu %d %d %d %s %s %d\n\", \$_probe_argc$(
			printf ', $_probe_arg%d' {0..11})" ./app
	assert_line "12: $FIRST_SIX -7 -2 1 hello, world hello, world 5"
}

@test "bpftrace raises the semaphores and reads the six arguments that it can name" {
	require_tracing
	build clang static -fuse-ld=lld
	start_target ./app
	start_bpftrace "$TARGET" 'usdt:*:app:twelve {
		printf("%d %u %d %u %ld %lu\n", arg0, arg1, arg2, arg3, arg4, arg5);
	}
	usdt:*:both:inlined { @inlined = count(); }'
	ask_target fire
	await_line bpftrace.out 65535
	stop_bpftrace
	assert_output "$FIRST_SIX"$'\n@inlined: 2'
}

@test "spans cross threads, and spanlat needs one site for them" {
	require_tracing
	start_target "$FIXTURES/sdk/spans"
	ask_target begin
	start_tool spanlat -p "$TARGET" --json handed
	ask_target end
	ask_target 'hand_over 101'
	stop_tool
	assert_stderr_matches 'at 1 site\b'
	assert_spans '{"handed": 101}'
	assert_json "of(\"histogram\")[0] | .min >= 1e6 and .sum <= $REPLY"
}

@test "spanlat tells names apart by their bytes, at any length, and takes only those asked for" {
	require_tracing
	start_target "$FIXTURES/sdk/spans"
	start_tool spanlat -p "$TARGET" --json '*x' nnnnnnnn
	ask_target 'name_many 13'
	stop_tool
	assert_spans "$(jq -n '[range(100) | ("n" * . // "") + "x"] + ["nnnnnnnn"] | map({(.): 13}) | add')"
}

@test "spanlat tells literal names apart by their place and their length" {
	require_tracing
	start_target "$FIXTURES/sdk/spans"
	start_tool spanlat -p "$TARGET" --json a ab abd
	ask_target 'name_literals 101'
	stop_tool
	assert_spans '{"a": 202, "ab": 202, "abd": 101}'
}

@test "a name in a .rodata that can be written is no literal to spanlat" {
	require_tracing
	gcc -O2 -I "$ROOT/sdk/include" -Wa,-W -x c -o "$BATS_TEST_TMPDIR/mutable" - <<-'END'
		#include <probekit/span.h>
		char name[] __attribute__((section(".rodata.name"))) = "a";
		int main(void)
		{
			for (int i = 0; i < 10; i++) {
				name[0] = i % 2 ? 'a' : 'b';
				struct pk_span span = pk_span_begin(name, 1);
				pk_span_end(&span);
			}
		}
	END
	run -0 --separate-stderr timeout "$PATIENCE" spanlat --json -- "$BATS_TEST_TMPDIR/mutable"
	assert_spans '{"a": 5, "b": 5}'
}

@test "spanlat -e counts an event within the SDK's spans" {
	require_tracing
	build gcc shared
	start_target ./app
	start_tool spanlat -p "$TARGET" --json -e task-clock main library
	for _ in 1 2 3; do ask_target fire; done
	stop_tool
	assert_json 'of("histogram") | tally("\(.key.span) \(.metric) \(.count)")' '{
		"main latency 3": 1, "main task-clock 3": 1, "main waiting 3": 1,
		"library latency 3": 1, "library task-clock 3": 1, "library waiting 3": 1}'
	assert_nothing_lost
}

install_sdk() {
	make -s -C "$ROOT" BUILD="$BUILD" PREFIX="$PWD/prefix" install-sdk >/dev/null
}

@test "the installed pkg-config file links libprobekit, shared and static" {
	install_sdk
	export PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig
	cat >user.c <<-'END'
		#include <probekit/provider.h>
		int main(void)
		{
			struct pk_provider *p = pk_provider_new("a", 0);
			return !pk_provider_add(p, 0, "b", 0, 0) || pk_provider_load(p);
		}
	END
	read -ra flags < <(pkg-config --cflags --libs probekit)
	gcc user.c "${flags[@]}" -o shared
	LD_LIBRARY_PATH=prefix/lib ./shared
	rm prefix/lib/libprobekit.so*
	read -ra flags < <(pkg-config --static --cflags --libs probekit)
	gcc user.c "${flags[@]}" -o static
	./static
}

@test "the CMake example has three providers in static libraries, one never fired" {
	install_sdk
	cmake -S "$ROOT/examples/cmake" -B . -DCMAKE_PREFIX_PATH="$PWD/prefix" -DCMAKE_BUILD_TYPE=Release
	cmake --build .
	run --separate-stderr probelist --json ./shop
	assert_json 'map(.provider // empty) | sort' '["cart", "payment", "refund"]'
	require_tracing
	run --separate-stderr probesnoop --json 'cart:*' 'payment:*' 'refund:*' -- ./shop
	assert_json 'of("event") | map([.provider, .args[-1]])' \
		'[["cart", 350], ["cart", 275], ["payment", 625]]'
}
