#!/usr/bin/env bats
# The Rust crate: its probes under each way of linking, its tracing layer and its middleware.

load ../lib/helpers

PROGRAMS=$BUILD/rust/target/debug

setup_file() {
	BUILD=$BUILD "$ROOT/scripts/cargo" build --quiet --all-features --bins --examples
	compile_crate "$BATS_FILE_TMPDIR"
}

# compile_crate DIRECTORY [OPTION...]: without its features.
compile_crate() {
	rustc --edition 2021 --crate-type lib --crate-name probekit --out-dir "$@" "$ROOT/sdk/rust/src/lib.rs"
}

# compile SOURCE [OPTION...]: into $BATS_TEST_TMPDIR/program.
compile() {
	rustc --edition 2021 --extern probekit -L "$BATS_FILE_TMPDIR" -o "$BATS_TEST_TMPDIR/program" "$@"
}

probe_names() {
	readelf -n "$1" | sed -n 's/^ *Name: //p' | LC_ALL=C sort -u | xargs
}

refuses() {
	run compile - <<<"fn main() { probekit::probe!($1); }"
	assert_failure
	assert_output --partial "$2"
}

start_servers() {
	SERVER=$(private_copy "$PROGRAMS/examples/server")
	start_ready one "$SERVER"
	start_ready two "$SERVER"
}

get() {
	curl -s --noproxy '*' "$(said "$1" 'ready on')$2" >/dev/null
}

load_servers() {
	get one '/users/[1-7]'
	get two '/users/[1-11]'
	get two /missing
}

@test "a program has the probes that it uses, and no others" {
	assert_equal "$(probe_names "$PROGRAMS/probes")" \
		'direct__spans direct__v1 lazy none span__begin span__end tick twelve types'
	assert_equal "$(probe_names "$PROGRAMS/bench")" tick
}

@test "bad names and types do not compile" {
	refuses 'shop, "a name"' 'no rules expected'
	refuses 'shop, sold, char(1)' 'no argument of type char; use i64'
	refuses 'shop, sold, u64(-1_i64)' 'From<i64>'
	refuses 'shop, sold, str(1)' 'AsRef<[u8]>'
	refuses "shop, sold, $(printf 'str(""), %.0s' {1..6}) i64(1)" 'at most 12 arguments'
	refuses 'shop, sold, u64(*std::ptr::null::<u64>())' 'unsafe'
}

@test "arguments are evaluated only while a tracer is attached" {
	require_tracing
	start_target "$PROGRAMS/probes"
	ask_target 'lazy 5'
	assert_equal "$REPLY" 0
	start_tool probesnoop -p "$TARGET" --json shop:lazy
	ask_target 'lazy 3'
	stop_tool
	assert_json 'of("event") | map(.args[0])' '[1, 2, 3]'
	ask_target 'lazy 5'
	assert_equal "$REPLY" 3
}

@test "each type of argument arrives, and twelve of them, and none" {
	require_tracing
	start_target "$PROGRAMS/probes"
	start_tool probesnoop -p "$TARGET" --json shop:types -a arg0,arg1,arg2,arg3,arg4:str:arg5
	ask_target 'types 1'
	stop_tool
	assert_output --partial '[-7,18446744073709551615,1.5,3,"tea1"]'

	start_tool probesnoop -p "$TARGET" --json shop:twelve shop:none
	ask_target 'twelve 1'
	ask_target 'none 1'
	stop_tool
	assert_json 'of("event") | map(.args // []) == [[range(1; 13)], []]'
}

@test "probes and spans survive optimisation, LTO, stripping and each linker" {
	local options

	require_tracing
	for options in '-Clto -Copt-level=1 -Clink-arg=-fuse-ld=bfd' \
		'-O -Cstrip=symbols -Clink-arg=-fuse-ld=lld' '-Ccodegen-units=16 -Clink-arg=-fuse-ld=mold'; do
		# shellcheck disable=SC2086 # Several options.
		compile "$ROOT/tests/fixtures/sdk/rust/probes.rs" $options
		start_target "$BATS_TEST_TMPDIR/program"
		start_tool probesnoop -p "$TARGET" --json --count shop:tick probekit:span__end
		ask_target 'ticks 101'
		ask_target 'spans 7'
		stop_tool
		assert_json 'of("count") | map(.count) | sort' '[7, 202]'
	done
}

@test "a probe in code that nothing calls leaves no note that points nowhere" {
	compile - -Clink-dead-code=no -Clink-arg=-fuse-ld=lld <<-EOF
		#[no_mangle] pub fn unused() { probekit::probe!(shop, unused); }
		fn main() {}
	EOF
	run readelf -n "$BATS_TEST_TMPDIR/program"
	assert_output --partial 'Name: unused'
	refute_output --regexp '0x0{16}'
}

@test "an async span is timed once, from its first poll to its last" {
	require_tracing
	start_target "$PROGRAMS/layers"
	start_tool spanlat -p "$TARGET" --json
	ask_target 'task 1'
	stop_tool
	assert_spans '{"task": 1}'
	assert_json "of(\"histogram\")[0] | .min >= 5e6 and .max <= $REPLY"
}

@test "direct mode counts the layer's spans" {
	require_tracing
	start_target "$PROGRAMS/layers"
	start_tool spanlat -p "$TARGET" --direct --json
	ask_target 'nested 1009'
	ask_target 'task 1'
	stop_tool
	assert_spans '{"outer": 1009, "inner": 1009, "task": 1}'
	assert_json "of(\"histogram\")[] | select(.key.span == \"task\") | .sum >= 5e6 and .sum <= $REPLY"
}

@test "spans that nest are reported; those never entered or older than the tracer are not" {
	require_tracing
	start_target "$PROGRAMS/layers"
	ask_target 'hold 3'
	start_tool spanlat -p "$TARGET" --json
	ask_target 'hold 2'
	ask_target 'nested 101'
	ask_target 'unentered 7'
	ask_target 'release 5'
	stop_tool
	assert_spans '{"outer": 101, "inner": 101, "held": 2}'
}

@test "two servers: spanlat BINARY NAME" {
	require_tracing
	start_servers
	start_tool spanlat "$SERVER" load_user --json
	load_servers
	stop_tool
	assert_spans '{"load_user": 18}'
	assert_json 'of("histogram")[0].min >= 2e6'
}

@test "two servers: bpftrace sees the probes of the one that it traces" {
	require_tracing
	start_servers
	start_bpftrace "${PID[one]}" '
		usdt:*:shop:user__loaded { @ids = sum(arg0); }
		usdt:*:shop:user__loaded /arg0 == 7/ { @names[str(arg1, arg2)] = count(); }
		usdt:*:probekit:span__end { @spans[str(arg1, arg2)] = count(); }
		usdt:*:probekit:http__end { @requests[str(arg2, arg3)] = count(); }'
	load_servers
	stop_bpftrace
	assert_line '@ids: 28'
	assert_line '@names[user7]: 1'
	assert_line '@spans[load_user]: 7'
	assert_line '@requests[GET]: 7'
}

@test "two servers: httpsnoop reports the route" {
	require_tracing
	start_servers
	start_tool httpsnoop -p "${PID[one]},${PID[two]}" --json
	load_servers
	stop_tool
	assert_json 'of("request") | tally("\(.role) \(.method) \(.route) \(.status)")' \
		'{"server GET /users/:id 200": 18, "server GET /missing 404": 1}'
	assert_json 'of("request") | tally(.source)' '{"usdt": 19}'
	assert_json "of(\"request\") | map(select(.pid == ${PID[one]}).url) == [\"/users/\(range(1; 8))\"]"
	assert_nothing_lost
}

@test "the middleware reports details, and aborts what fails, panics or is cancelled" {
	local url

	require_tracing
	start_target "$PROGRAMS/layers"
	start_tool httpsnoop -p "$TARGET" --json
	for url in /inner '/outer?q=1' /fail /panic /cancel; do
		ask_target "$url 1"
	done
	stop_tool
	assert_json 'of("request") | map([.url, .route, .status, .outcome])' '[
		["/inner", "/:in", 201, "complete"], ["/outer?q=1", "/:out", 200, "complete"],
		["/fail", "/:out", null, "aborted"], ["/panic", "/:out", null, "aborted"],
		["/cancel", "/:out", null, "aborted"]]'
	assert_json 'of("request")[0] | [.role, .method, .peer, .request_bytes, .response_bytes]' \
		'["client", "PUT", "192.0.2.1:8080", 11, 13]'
}

@test "the crate lays out direct mode's table as the C header does, which is version 1" {
	local header=$ROOT/sdk/include/probekit/internal/table.h name type field c='' rust=''

	while read -r name; do
		c+="printf(\"$name %d\\n\", PK_I_$name);"
		rust+="println!(\"$name {}\", $name);"
	done < <(grep -oP '^#define PK_I_\K\w+' "$header")
	while read -r type field; do
		c+="FIELD($type, $field);"
		rust+="field!($type, ${type^}, $field);"
	done < <(awk -F '[[;]' '/^struct/ { split($0, words, /[ _]/); type = words[4] }
		/^\t/ { sub(/.*[ *]/, "", $1); print type, $1 }' "$header")

	cd "$BATS_TEST_TMPDIR"
	cc -include stdio.h -include stddef.h -include "$header" -x c -o layout - <<-END
		#define FIELD(t, f) printf(#t " of %zu: " #f " at %zu, %zu\n", sizeof(struct pk_i_##t), \\
			offsetof(struct pk_i_##t, f), sizeof(((struct pk_i_##t *)0)->f))
		int main(void) { $c }
	END
	compile - <<-END
		#[path = "$ROOT/sdk/rust/src/table.rs"] mod table;
		use {std::mem::size_of, table::*};
		fn size<T>(_: *const T) -> usize { size_of::<T>() }
		macro_rules! field { (\$c:ident, \$t:ty, \$f:ident) => {
			let memory = vec![0u64; size_of::<\$t>() / 8];
			let whole = memory.as_ptr().cast::<\$t>();
			let field = unsafe { std::ptr::addr_of!((*whole).\$f) };
			println!("{} of {}: {} at {}, {}", stringify!(\$c), size(whole), stringify!(\$f),
				field as usize - whole as usize, size(field));
		} }
		fn main() { $rust }
	END
	run ./program
	assert_output "$(./layout)"
	assert_line 'WRITTEN 2'
	assert_line 'table of 75728960: blocks at 100416, 75628544'
}

@test "the examples in the documentation pass" {
	BUILD=$BUILD run "$ROOT/scripts/cargo" test --doc --all-features --package probekit
	assert_success
	assert_output --regexp 'ok\. [1-9][0-9]* passed'
}
