#!/usr/bin/env bats
# libprobekit: providers that are defined at run time.

load ../lib/helpers

setup() {
	# What the allocator's thread cache holds would count as in use.
	start_target env GLIBC_TUNABLES=glibc.malloc.tcache_count=0 "$FIXTURES/sdk/provider"
}

# answer COMMAND: sets $output to the line that it prints.
answer() {
	ask_target "$1"
	output=$(tail -n 2 "$BATS_TEST_TMPDIR/target.out" | head -n 1)
}

assert_answer() {
	answer "$1"
	assert_output "$2"
}

# The descriptor that holds the provider's file.
image() {
	find "/proc/$TARGET/fd" -lname '*memfd:till.rb*'
}

holdings() {
	answer heap
	echo "$output"
	ls "/proc/$TARGET/fd"
	wc -l <"/proc/$TARGET/maps"
}

@test "probelist shows the module and the function, and readelf finds no fault" {
	assert_answer load 'load: ok'
	run --separate-stderr probelist -p "$TARGET" 'shop:*'
	assert_line --regexp ' shop +till\.rb +Till#sell +sold$'
	assert_line --regexp ' shop +till\.rb +weighed +weighed$'
	run --separate-stderr readelf --all --wide "$(image)"
	assert_output --regexp 'Name: sold.*Arguments:( -?[48]@[^@]+){12}'
	assert_equal "${stderr?}" ''
}

@test "probesnoop reads twelve arguments, and raises one semaphore" {
	require_tracing
	ask_target load
	start_tool probesnoop -p "$TARGET" --json shop:sold -a int,hex,str,int,arg11
	assert_answer enabled 'enabled: 1 0'
	ask_target 'fire 101'
	stop_tool
	assert_json 'of("event") | [length, (map([.args[]]) | unique)]' \
		'[101, [[-1, "0xffffffffffffffff", "tea", -4, 12]]]'
	assert_answer enabled 'enabled: 0 0'
}

@test "bpftrace reads the first six" {
	require_tracing
	ask_target load
	start_bpftrace "$TARGET" 'usdt:*:shop:sold { @[arg0, str(arg2), arg3, arg5] = count(); }
		usdt:*:shop:weighed { @weighed = count(); }'
	assert_answer enabled 'enabled: 1 1'
	ask_target 'fire 101'
	stop_bpftrace
	assert_line '@[-1, tea, -4, 6]: 101'
	assert_line '@weighed: 101'
}

@test "so does gdb" {
	printf 'load\nfire 1\n' >"$BATS_TEST_TMPDIR/input"
	# shellcheck disable=SC2016 # They are gdb's variables.
	run gdb -batch -nx -ex 'set breakpoint pending on' -ex 'break -probe-stap shop:sold' \
		-ex "run <$BATS_TEST_TMPDIR/input" \
		-ex 'printf "%d %s %d\n", $_probe_argc, $_probe_arg2, $_probe_arg11' "$FIXTURES/sdk/provider"
	assert_line '12 tea 12'
}

@test "threads fire one provider while they load and free others" {
	require_tracing
	ask_target load
	start_tool probesnoop -p "$TARGET" --json shop:weighed
	ask_target 'threads 211'
	stop_tool
	assert_json 'of("event") | [(tally(.tid) | [.[]]), tally(.args[])]' \
		'[[211, 211, 211, 211], {"2.5": 844}]'
	assert_nothing_lost
}

@test "a forked child has the probes, and freeing them there leaves the parent's" {
	require_tracing
	ask_target load
	start_tool probesnoop -v -p "$TARGET" --json shop:weighed
	tell target 'fork 7'
	await_line target.out '^child'
	child=$(said target child)
	await_armed "$child"
	ask_target ''
	ask_target 'fire 11'
	stop_tool
	assert_json 'of("event") | tally(.pid)' "{\"$child\": 7, \"$TARGET\": 11}"
}

@test "10,000 loads leak no descriptor, mapping or memory" {
	ask_target 'churn 100'
	before=$(holdings)
	ask_target 'churn 10000'
	assert_equal "$(holdings)" "$before"
}

@test "bad names and types are errors" {
	ask_target misuse
	end_target
	assert_equal "${lines[*]:1:13}" "null: EINVAL empty: EINVAL colon: EINVAL module: EINVAL \
long: EINVAL longest: ok function: EINVAL thirteen: EINVAL type: EINVAL twice: EEXIST load: ok \
late: EBUSY full: ENOSPC"
}

@test "after a failed load the probes do nothing, nothing is held, and a later load works" {
	before=$(ls "/proc/$TARGET/fd")
	assert_answer 'few_files 0' 'load: EMFILE'
	# There is room for the file, and none for the loader to open it.
	free=0
	while [[ -e /proc/$TARGET/fd/$free ]]; do ((++free)); done
	assert_answer "few_files $((free + 1))" 'load: ENOEXEC'
	assert_answer 'small_files 1000' 'load: EFBIG'
	assert_equal "$(ls "/proc/$TARGET/fd")" "$before"
	ask_target 'fire 3'
	assert_answer enabled 'enabled: 0 0'
	assert_answer load 'load: ok'
}

@test "a stray write to its descriptor cannot change the code" {
	ask_target load
	assert_answer "scribble $(basename "$(image)")" 'scribbled: -1'
	ask_target 'fire 3'
	end_target
}
