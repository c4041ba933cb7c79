#!/usr/bin/env bats
# cpuflame on programs whose stacks are known. scripts/test-runtimes repeats those that begin with
# a runtime's name on other releases.
# shellcheck disable=SC2030,SC2031,SC2154 # Each test has its own variables, from helpers.bash.

# Other load would skew the shares of the samples.
# bats file_tags=alone

load ../lib/helpers
load ../lib/cpuflame

STACKS=$ROOT/tests/fixtures/stacks

setup() {
	require_tracing
}

@test "3 to 1 in C, with frame pointers and without" {
	local flag

	for flag in -fno-omit-frame-pointer -fomit-frame-pointer; do
		cc -O2 "$flag" -D_GNU_SOURCE -I "$ROOT/libcommon" -o "$BATS_TEST_TMPDIR/work" "$STACKS/work.c"
		start_target "$BATS_TEST_TMPDIR/work"
		profile "split 1200"
		assert_three_to_one '^work;_start;.*;main;.*split;'
		assert_roots_reached
	done
}

@test "a function that has popped its frame pointer keeps its callers" {
	cc -O0 -D_GNU_SOURCE -I "$ROOT/libcommon" -o "$BATS_TEST_TMPDIR/work" "$STACKS/work.c"
	start_target "$BATS_TEST_TMPDIR/work"
	profile "dart 500"
	assert_all '^work;_start;.*;main;.*;dart;brief' ';brief'
}

@test "an address in the vDSO has its own function's name, or none" {
	local call vdso=';(\[vdso\]|__(vdso|kernel)_[a-z]+(_get[a-z]+)?)[; ]'

	start_target "$FIXTURES/stacks/work"
	# Some kernels do the work of these two in functions that have no symbol.
	for call in clock_gettime gettimeofday; do
		profile "$call 30000000"
		assert_all ";(\[vdso\]|__(vdso|kernel)_$call)[; ]" "$vdso"
	done
	profile "clock_getres 300000000"
	assert_all ';__(vdso|kernel)_clock_getres[; ]' "$vdso"
}

@test "go: 3 to 1 in a stripped program, through a function with no frame" {
	CGO_ENABLED=0 go build -ldflags='-s -w' -o "$BATS_TEST_TMPDIR/app" "$STACKS/split.go"
	start_target "$BATS_TEST_TMPDIR/app"
	profile split
	assert_three_to_one '^app;runtime.goexit;runtime.main;main.main;main.'
	assert_share 'main.(heavy|light);main.spin' main.spin 99 100
	assert_roots_reached
}

@test "node: 3 to 1 by function and script, with no flag, while the event loop is stuck" {
	start_target node "$STACKS/split.js"
	profile split
	assert_three_to_one ';split [^;]*/split.js_\[j\];.*'
	assert_share "(heavy|light) $STACKS/split.js" split.js 90 100
	assert_roots_reached
}

@test "node: interpreted functions are named too" {
	start_target node --no-opt --no-sparkplug --max-lazy "$STACKS/split.js"
	profile split
	assert_share "(heavy|light) $STACKS/split.js" split.js 90 100
}

@test "node: stacks reach the root while it starts" {
	run -0 --separate-stderr cpuflame -F 999 --format folded -- \
		node -e 'while (process.cpuUsage().user < 1000000) JSON.parse("[1]")'
	assert_share '\[broken\]' . 0 2
}

@test "95% of nginx's stacks reach the root" {
	local port

	port=$(free_port)
	cat >"$BATS_TEST_TMPDIR/nginx.conf" <<-EOF
		daemon off; pid nginx.pid; events {}
		http { access_log off; server { listen 127.0.0.1:$port; return 200; } }
	EOF
	start target nginx -e stderr -p "$BATS_TEST_TMPDIR" -c nginx.conf
	TARGET=${PID[target]}
	await_port "$port"
	start_profile
	wrk -t 1 -c 8 -d 2 "http://127.0.0.1:$port/" >/dev/null
	stop_tool
	assert_share '^nginx;_start;.*;ngx_process_events_and_timers' . 95 100
}

@test "so do PostgreSQL's, in backends that start later" {
	start_postgres
	pgbench -iq 2>/dev/null
	TARGET=$POSTGRES
	start_profile
	pgbench -n -S -c 2 -t 8000 >/dev/null
	stop_tool
	assert_share '^postgres;_start;.*;PostmasterMain' . 95 100
}

@test "the samples are as many as the CPU time and the frequency make, and each has its stack" {
	local events

	start_target "$FIXTURES/stacks/work"
	profile "wander 1000"
	events=$(sed -n 's/^\([0-9]*\) events in .*/\1/p' <<<"$stderr")
	assert_equal "$(samples .)" "$events"
	((events > 850 && events < 1150)) || fail "$events samples in a second at 999 Hz"
	[[ $stderr != *lost* ]]
	assert_all ';wander(;descend;(north|south|east|west)){8};descend;spin' ';spin'
}

@test "new threads and children are sampled, and a stranger is not" {
	start stranger "$FIXTURES/stacks/work"
	tell stranger "kernel 1500"
	start_target "$FIXTURES/stacks/work"
	profile "elsewhere 500"
	assert_share ';split_in_thread;split;' . 40 60
	assert_share ';elsewhere;wander;' . 40 60
	assert_equal "$(samples in_kernel)" 0
}

@test "kernel frames stand on the user's" {
	start_target "$FIXTURES/stacks/work"
	profile "kernel 500"
	assert_share ';in_kernel;[^;]*m(un)?map[^;]*;.*(do_syscall_64|el0_svc)_\[k\]' . 80 100
}

@test "a stack past --stack-depth is marked and counted" {
	start_target "$FIXTURES/stacks/work"
	profile "wander 300" --stack-depth 4
	assert_all '^work;\[cut\];descend;[a-z]+;descend;spin' ';spin'
	assert_stderr_matches " $(samples '^work;\[cut\]') are marked \[cut\]"
}

@test "names survive a deleted file, another mount namespace, and the target's exit" {
	local directory=$BATS_TEST_TMPDIR/inside

	mkdir "$directory"
	# shellcheck disable=SC2016 # The inner shell expands these.
	start_target unshare -m sh -c 'mount -t tmpfs none "$1" && cp "$2" "$1" && exec "$1/work"' - \
		"$directory" "$FIXTURES/stacks/work"
	rm "/proc/$TARGET/root$directory/work"
	start_profile -d 60
	tell target "split 500"
	end_target
	collect_tool
	assert_share ';main;.*split;(heavy|light);spin' . 90 100
	assert_stderr_matches '^ +[0-9.]+% +[0-9.]+% +[0-9]+  spin( work.c:[0-9]+)?$'
}

@test "a perf map names generated code, as the JVM writes it, and its names stay text" {
	start_jit target
	printf '%s void Shop.sell(int;\033[2J)\n' "$ENTRY" >"$MAP"
	profile "generated 400"
	assert_all ';void Shop.sell\(int:\\x1b\[2J\)_\[j\];heavy;spin' ';spin'
}

@test "code that takes the place of other code gets its own name" {
	start_jit target
	echo "$ENTRY old" >"$MAP"
	start_profile
	ask_target "generated 300"
	echo "$ENTRY new" >>"$MAP"
	ask_target "generated 1500"
	stop_tool
	assert_share ';new_\[j\];heavy' ';heavy' 20 100
}

@test "in a browser the graph zooms and searches, and a hostile name stays text" {
	local hostile='</title><script>alert(1)</script>&amp;]]>"' page

	start_target node "$STACKS/split.js"
	start_tool cpuflame -p "$TARGET" -F 999 -o "$BATS_TEST_TMPDIR/flame.svg"
	ask_target "split $hostile"
	stop_tool
	cp "$STACKS/browse.html" "$BATS_TEST_TMPDIR"
	page=$(HOME=$BATS_TEST_TMPDIR chromium --headless --no-sandbox --disable-gpu --no-first-run \
		--disable-background-networking --disable-component-update --allow-file-access-from-files \
		--host-resolver-rules='MAP * ~NOTFOUND' --dump-dom "file://$BATS_TEST_TMPDIR/browse.html" 2>/dev/null)
	page=$(sed -n 's/.*<pre id="seen">\([^<]*\)<.*/\1/p' <<<"$page")
	output=$(printf %b "${page//%/\\x}")

	assert_json '.[0] | [.errors, .scripts]' '[0, 1]'
	# shellcheck disable=SC2016 # It is jq's variable.
	assert_json '.[0].names | any(. == "(anonymous) " + $name)' true --arg name "$hostile"
	assert_json '.[0] | .before[0] == 1180 and .before[1] > .before[2] and .before[2] > 0'
	assert_json '.[0].tints' '["green", "red", "blue"]'
	assert_json '.[0].legend | [.JavaScript, .native, .Python]' '["green", "red", null]'
	assert_json '.[0] | [.opensAtRoot, .opacities]' '[true, [1, 0.35]]'
	assert_json '.[0].zoomed' '[1180, 0, 1180]'
	assert_json '.[0].details | test("^[0-9]+ samples, [0-9.]+%, JavaScript: light ")'
	assert_json '.[0] | (.found | map(split(" ")[0])) == ["heavy"] and .share > 60 and .share < 80'
	assert_json '.[0] | .after == .before'
}

@test "on a terminal it shows progress, and writes flame.svg" {
	cd "$BATS_TEST_TMPDIR"
	run -0 script -qec "echo split 700 | cpuflame -- '$FIXTURES/stacks/work'" /dev/null
	assert_output --regexp $'0 s, [0-9]+ samples\r'
	assert_output --partial 'The profile is in flame.svg'
	"$PYTHON" -c 'import xml.dom.minidom; xml.dom.minidom.parse("flame.svg")'
}
