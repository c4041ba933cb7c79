#!/usr/bin/env bats
# Finding the probes of whatever a process maps, however it was built and loaded.

# shellcheck disable=SC2154 # $stderr is from helpers.bash.

load ../lib/finding

@test "providers from static libraries are told apart, beside one that never fires" {
	for provider in a b idle; do
		plugin_source $provider fire_$provider | gcc -O2 -c -o $provider.o -xc -
		ar rc lib$provider.a $provider.o
	done
	echo 'void fire_a(long), fire_b(long), fire_idle(long);
	      int main(void) { fire_a(3); fire_b(5); fire_idle(0); }' >main.c
	gcc -o both main.c -L. -la -lb -lidle

	run -0 --separate-stderr probesnoop --json a:tick -- ./both
	assert_hits '{"a:tick": 3}'
	run -0 --separate-stderr probesnoop --json b:tick -- ./both
	assert_hits '{"b:tick": 5}'
	each_way both_providers
	run -0 --separate-stderr probelist --json ./both
	assert_json 'map(.provider) | sort' '["a", "b", "idle"]'
	run -0 --separate-stderr probelist --json --hits tick -- ./both
	assert_json 'of("probe") | map({(.provider): .hits}) | add' '{"a": 3, "b": 5, "idle": 0}'
}

both_providers() {
	run -0 --separate-stderr probesnoop --json tick -- ./both
	assert_hits '{"a:tick": 3, "b:tick": 5}'
}

@test "providers from a .d file, by dtrace -h and -G, with their is-enabled tests" {
	cat >probes.d <<-EOF
		provider shop { probe order__start(int, char *); probe idle(); };
		provider depot { probe order__start(int); };
	EOF
	cat >main.c <<-EOF
		#include "probes.h"
		int main(void)
		{
			if (SHOP_ORDER_START_ENABLED()) SHOP_ORDER_START(1, "tea");
			if (SHOP_ORDER_START_ENABLED()) SHOP_ORDER_START(2, "rice");
			if (DEPOT_ORDER_START_ENABLED()) DEPOT_ORDER_START(3);
			if (SHOP_IDLE_ENABLED()) SHOP_IDLE();
			return SHOP_IDLE_ENABLED();
		}
	EOF
	dtrace -h -s probes.d
	dtrace -G -s probes.d
	gcc -O2 -o shop main.c probes.o

	run -0 --separate-stderr probesnoop --json shop:order-start -a int,str -- ./shop
	assert_json 'of("event") | map(.args)' '[[1, "tea"], [2, "rice"]]'
	run -0 --separate-stderr probesnoop --json order-start -- ./shop
	assert_hits '{"shop:order__start": 2, "depot:order__start": 1}'
}

@test "a linked library is armed before the command's first instruction" {
	build_plugin libplugin.so plugin
	# shellcheck disable=SC2016 # $ORIGIN is for the loader.
	link_ticker linked -Wl,--no-as-needed,-rpath,'$ORIGIN' -L. -lplugin
	run -0 --separate-stderr probesnoop --json plugin:tick -- ./linked <<<"library 7"
	assert_hits '{"plugin:tick": 7}'
	assert_late 0
}

reloaded() {
	start_target "$TICKER" ./plugin.so
	snoop -p "$TARGET" --wait plugin:tick "$@"
	ask_target load
	await_file plugin.so
	ask_target "library 3"
	ask_target unload
	ask_target load
	ask_target "library 5"
	stop_tool
	assert_hits '{"plugin:tick": 8}'
	assert_late 1
	assert_stderr_matches '^Tracing.*once there is a match'
}

@test "--wait: a library that is loaded, unloaded and loaded again is traced each time" {
	build_plugin plugin.so plugin
	each_way reloaded
	reloaded --exact
}

preloaded() {
	run -0 --separate-stderr probesnoop --json -b ./plugin.so plugin:tick -- \
		"$TICKER" ./plugin.so <<<$'load\nlibrary 7'
	assert_hits '{"plugin:tick": 7}'
	assert_late 0
}

@test "a library that came and went before its file was read is late" {
	build_plugin plugin.so plugin
	start_target "$TICKER" ./plugin.so
	snoop -p "$TARGET" tick
	kill -STOP "$TOOL"
	ask_target load
	ask_target "library 3"
	ask_target unload
	kill -CONT "$TOOL"
	stop_tool
	assert_late 1
}

@test "-b LIB -- COMMAND has the first hit of a library that is loaded later" {
	build_plugin plugin.so plugin
	each_way preloaded
}

from_memory() {
	start_target "$TICKER" ./plugin.so
	ask_target load-from-memory
	run -0 probelist --json -p "$TARGET" plugin:
	assert_json 'map(.module)' '["/memfd:plugin"]'
	snoop -p "$TARGET" plugin:tick
	ask_target "library 7"
	stop_tool
	assert_hits '{"plugin:tick": 7}'
}

@test "a library in a memfd that has been closed is listed and traced" {
	build_plugin plugin.so plugin
	each_way from_memory
}

# run_time_provider memfd|file REGEX
run_time_provider() {
	start_target "$FIXTURES/finding/provider" "$PWD"
	ask_target "$1"
	run -0 probelist --json -p "$TARGET" global:
	assert_json "map([.name, (.module | test(\"$2\"))])" '[["hello_nsec", true]]'
	snoop -p "$TARGET" global:hello_nsec -a int,str
	ask_target "fire 2"
	ask_target unload
	ask_target "$1"
	await_file "$2" 2
	ask_target "fire 1"
	stop_tool
	assert_json 'of("event") | map(.args)' \
		'[[-1, "Hello world"], [0, "Hello world"], [-1, "Hello world"]]'
}

@test "a run-time provider in a memfd, and the one that replaces it" {
	each_way run_time_provider memfd memfd:libstapsdt:global
}

@test "a run-time provider in a temporary file, and the one that replaces it" {
	each_way run_time_provider file global-.......so
}

descriptors_of_providers() {
	(($(find "/proc/$TOOL/fd" -lname '*libstapsdt*' | wc -l) == $1))
}

@test "providers that are gone are let go" {
	start_target "$FIXTURES/finding/provider" "$PWD"
	snoop -p "$TARGET" --wait global:
	for round in {1..5}; do
		ask_target memfd
		await_file libstapsdt "$round"
		ask_target "fire 1"
		ask_target unload
	done
	await descriptors_of_providers 0
	stop_tool
	assert_hits '{"global:hello_nsec": 5}'
	assert_late 1
}

assert_traceable() {
	run -0 --separate-stderr probesnoop --json app:tick -- "$1" --fire 3
	assert_json 'of("event") | map(.args[0])' '[0, 1, 2]'
}

# layouts_of LINKER OPTION...: the probe has a semaphore, so both offsets have to be right.
layouts_of() {
	local layout

	for layout in "${@:2}"; do
		link_ticker linked "-fuse-ld=$1" "$layout"
		assert_traceable ./linked
	done
}

@test "layouts of GNU ld and gold" {
	layouts_of bfd -pie -no-pie -static -static-pie -Wl,-z,noseparate-code -s
	layouts_of gold -pie -no-pie
}

@test "layouts of lld and mold that give the data pages of its own" {
	layouts_of lld -Wl,-z,separate-loadable-segments -Wl,-z,norelro -static
	layouts_of mold -Wl,-z,separate-loadable-segments
}

# await_raised [PID]: returns once the tool has raised shadowed semaphores.
await_raised() {
	await_line tool.err "raised the semaphores .* for PID ${1:+$1 }"
}

# shadowed LINKER LAYOUT OPTION...
shadowed() {
	link_ticker linked "-fuse-ld=$1" "$2"
	start tool probesnoop -v --json app:tick "${@:3}" -- ./linked
	await_raised
	tell tool "fire 3"
	hang_up tool
	collect_tool
	assert_hits '{"app:tick": 3}'
	assert_late 1
	assert_stderr_matches 'first hits may be missed; link it with -z separate-loadable-segments'
}

@test "a semaphore that shares a page with RELRO, as lld and mold have it, is raised after loading" {
	each_way shadowed lld -pie
	shadowed lld -no-pie --exact
	shadowed mold -pie
}

@test "such a semaphore is raised in new processes and their children under -b, and lowered" {
	link_ticker linked -fuse-ld=lld
	snoop -b ./linked app:tick
	start_target ./linked
	await_raised "$TARGET"
	add_worker
	await_raised "$WORKER"
	ask_target "fire 3"
	ask_target "workers 5"
	stop_tool
	assert_hits_by_pid "$TARGET" 3 "$WORKER" 5
	await_semaphore target 0
}

@test "a process that executes such a file again is reported, and late" {
	link_ticker linked -fuse-ld=lld
	start_target ./linked
	snoop -p "$TARGET" app:tick
	restart_target exec
	await_line tool.err "process $TARGET loaded .*linked again"
	stop_tool
	assert_late 1
}

# first_hits LINKER OPTION...
first_hits() {
	gcc -O2 "-fuse-ld=$1" -o first with.c without.c
	run -0 --separate-stderr probesnoop --json p: "${@:2}" -- ./first
	assert_hits '{"p:with": 1, "p:without": 1}'
	assert_late 1
	run -0 --separate-stderr probesnoop --json p:without "${@:2}" -- ./first
	assert_hits '{"p:without": 1}'
	assert_late 0
}

@test "such a file's probes are armed before main, with a semaphore or without" {
	cat >with.c <<-EOF
		#define _SDT_HAS_SEMAPHORES 1
		#include <sys/sdt.h>
		__attribute__((section(".probes"))) volatile unsigned short p_with_semaphore;
		void without(void);
		int main(void) { DTRACE_PROBE(p, with); without(); }
	EOF
	printf '#include <sys/sdt.h>\nvoid without(void) { DTRACE_PROBE(p, without); }' >without.c
	each_way first_hits lld
	first_hits mold
}

# The semaphore is raised in a race with main, which the tool nearly always wins.
@test "a probe that main fires at once if such a semaphore is up is seen, and the process is late" {
	chrt -f 1 true || skip "real-time priority is not allowed"
	gcc -O2 -fuse-ld=lld -o guarded -xc - <<-EOF
		#define _SDT_HAS_SEMAPHORES 1
		#include <sys/sdt.h>
		__attribute__((section(".probes"))) volatile unsigned short p_a_semaphore;
		int main(void) { if (p_a_semaphore) DTRACE_PROBE(p, a); }
	EOF
	for _ in {1..10}; do
		run -0 --separate-stderr probesnoop --json p:a -- ./guarded
		assert_late 1
		[[ $(json summary.events) == 0 ]] || break
	done
	assert_hits '{"p:a": 1}'
}

@test "such a file can be traced beside bpftrace" {
	link_ticker linked -fuse-ld=lld
	start_target ./linked
	start_bpftrace "$TARGET" 'usdt:*:app:tick { @hits = count(); }'
	snoop -p "$TARGET" app:tick
	ask_target "fire 3"
	stop_tool
	assert_hits '{"app:tick": 3}'
	stop_bpftrace
	assert_line '@hits: 3'
}

@test "a file that was moved after its notes were written, as prelink does" {
	link_ticker low -no-pie -Wl,-Ttext-segment=0x400000
	link_ticker high -no-pie -Wl,-Ttext-segment=0x800000
	objcopy --dump-section .note.stapsdt=notes low
	objcopy --update-section .note.stapsdt=notes high
	assert_traceable ./high
}

replaced() {
	build_plugin plugin.so old
	cp "$TICKER" doomed
	start_target ./doomed ./plugin.so
	ask_target load
	build_plugin new.so new
	mv new.so plugin.so
	rm doomed
	snoop -p "$TARGET" tick
	ask_target "fire 3"
	ask_target "library 5"
	stop_tool
	assert_hits '{"app:tick": 3, "old:tick": 5}'
}

@test "deleted and replaced files are read as the process maps them" {
	each_way replaced
}

@test "a library that is replaced between two loads is read again" {
	build_plugin plugin.so old
	build_plugin new.so new -O0
	start_target "$TICKER" ./plugin.so
	ask_target load
	snoop -p "$TARGET" tick
	ask_target "library 3"
	ask_target unload
	mv new.so plugin.so
	ask_target load
	await_file plugin.so 2
	ask_target "library 5"
	stop_tool
	assert_hits '{"old:tick": 3, "new:tick": 5}'
}

overwritten() {
	install "$FIXTURES/finding/ticker" "$TICKER"
	snoop -b "$TICKER" app:tick
	"$TICKER" --fire 3
	# The writer pauses halfway, with the file open.
	# shellcheck disable=SC2016 # $1 is the inner shell's.
	start_ready writer sh -c 'exec 4>"$1"; head -c 9000 other >&4; echo ready; read -r _
		tail -c +9001 other >&4' - "$TICKER"
	await_line tool.err "${TICKER##*/} was overwritten"
	hang_up writer
	collect writer
	await_line tool.err "${TICKER##*/} has been read again, and has 1 site"
	"$TICKER" --fire 5
	cp "$FIXTURES/finding/ticker" "$TICKER"
	await_line tool.err "${TICKER##*/} has been read again" 2
	"$TICKER" --fire 7
	stop_tool
	assert_hits '{"app:tick": 15}'
	assert_late 2
}

@test "a file that is overwritten in place is disarmed, and armed again with its new contents" {
	link_ticker other -static 2>/dev/null
	each_way overwritten
}

@test "a library that is overwritten between two loads is read again" {
	build_plugin plugin.so old
	build_plugin new.so new -O0
	start_target "$TICKER" ./plugin.so
	ask_target load
	snoop -p "$TARGET" tick
	ask_target "library 3"
	ask_target unload
	cp new.so plugin.so
	await_line tool.err 'plugin.so has been read again'
	ask_target load
	ask_target "library 5"
	stop_tool
	assert_hits '{"old:tick": 3, "new:tick": 5}'
}

@test "tracing goes on when a file is touched" {
	start_target "$TICKER"
	snoop -p "$TARGET" app:tick
	ask_target "fire 3"
	touch "$TICKER"
	touch -m -d yesterday "$TICKER"
	# By the time a later fork is answered, so are the notifications.
	add_worker
	await_armed "$WORKER"
	ask_target "fire 5"
	stop_tool
	assert_hits '{"app:tick": 8}'
	refute_regex "$stderr" overwritten
}

@test "-b follows a file that takes the place of its own, and keeps the old one's processes" {
	start_target "$TICKER"
	snoop -b "$TICKER" app:tick
	mv "$(private_copy "$TICKER")" "$TICKER"
	await_line tool.err "${TICKER##*/} was replaced"
	"$TICKER" --fire 3
	ask_target "fire 5"
	stop_tool
	assert_hits '{"app:tick": 8}'
}

@test "the programs that a command or its script mentions are read before it starts" {
	printf '#!/bin/sh\nread -r _ || %s\n' "$TICKER" >script
	chmod +x script
	for command in "./script" "sh script" "env $TICKER --fire 0"; do
		# shellcheck disable=SC2086 # It is several words.
		run -0 --separate-stderr probesnoop app:tick -- $command <<<''
		assert_stderr_matches '^Tracing .* at 1 site'
	done
}

@test "1,000 sites of one probe each count once" {
	require_multi
	{
		echo '#include <sys/sdt.h>'
		echo 'void plugin_fire(long count) {'
		printf 'DTRACE_PROBE1(many, tick, %d);\n' {1..1000}
		echo '}'
	} | gcc -shared -fPIC -o many.so -xc -
	start_target "$TICKER" ./many.so
	ask_target load
	snoop -p "$TARGET" many:tick
	ask_target library
	stop_tool
	assert_stderr_matches '^Tracing.* at 1000 sites'
	assert_json 'of("event") | map(.args[0]) == [range(1; 1001)]'
}
