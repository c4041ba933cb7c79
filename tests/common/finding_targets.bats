#!/usr/bin/env bats
# The target options, alone and together, and what a silent run says.

load ../lib/finding

teardown() {
	clean_up
	[[ ! ${CGROUP:-} ]] || await rmdir "$CGROUP/inner"
	[[ ! ${CGROUP:-} ]] || await rmdir "$CGROUP"
}

# Sets $CGROUP to a new one, which has the child "inner".
make_cgroup() {
	local root

	root=$(findmnt -n -t cgroup2 -O rw -o TARGET | head -n 1)
	[[ $root ]] || skip "no writable cgroup2 is mounted"
	CGROUP=$(mktemp -d "$root/probekit-XXXXXXXX")
	mkdir "$CGROUP/inner"
}

by_name() {
	start_ready old "$TICKER"
	start_ready stranger "$(private_copy "$TICKER")"
	snoop -n "${TICKER##*/}*" 'app*:::'
	start_ready new "$TICKER"
	await_armed "${PID[new]}"
	ask old "fire 3"
	ask new "fire 5"
	ask stranger "fire 7"
	stop_tool
	assert_hits_by_pid "${PID[old]}" 3 "${PID[new]}" 5
	assert_late 1
	end_group "${PID[new]}"
}

@test "-n takes processes of that name, now and later" {
	each_way by_name
}

@test "-n takes a process that renames itself, and drops one that becomes another program" {
	local other
	other=$(private_copy "$TICKER")

	start_ready renamed "$other" "$TICKER"
	start_target "$TICKER" "$other"
	snoop -n "${TICKER##*/}" app:tick
	ask renamed "fire 7"
	ask renamed rename
	await_armed "${PID[renamed]}"
	ask renamed "fire 3"
	restart_target exec
	ask_target "fire 5"
	stop_tool
	assert_hits_by_pid "${PID[renamed]}" 3
}

@test "--cgroup takes what is in it or below, as processes enter and leave" {
	make_cgroup
	start_ready inside "$TICKER"
	start_ready visitor "$TICKER"
	echo "${PID[inside]}" >"$CGROUP/inner/cgroup.procs"
	home=${CGROUP%/*}$(sed -n 's/^0:://p' "/proc/${PID[visitor]}/cgroup")
	snoop --cgroup "$CGROUP" app:tick
	ask inside "fire 3"
	ask visitor "fire 100"
	echo "${PID[visitor]}" >"$CGROUP/cgroup.procs"
	await_armed "${PID[visitor]}"
	ask visitor "fire 5"
	echo "${PID[visitor]}" >"$home/cgroup.procs"
	await_semaphore visitor 0
	ask visitor "fire 100"
	add_worker inside
	await_armed "$WORKER"
	ask inside "workers 7"
	stop_tool
	assert_hits_by_pid "${PID[inside]}" 3 "${PID[visitor]}" 5 "$WORKER" 7
}

by_file() {
	start_ready old "$TICKER"
	snoop -b "$TICKER" app:tick
	ask old "fire 3"
	"$TICKER" --fire 5
	"$(private_copy "$TICKER")" --fire 7
	stop_tool
	assert_json 'of("event") | [tally(.pid)[]] | sort' '[3, 5]'
	assert_late 0
}

@test "-b takes every process that runs the file, from its first hit" {
	each_way by_file
}

@test "-b LIB takes a process's other probes only once it has loaded the library" {
	build_plugin plugin.so plugin
	start_target "$TICKER" ./plugin.so
	start_ready stranger "$TICKER"
	snoop -b ./plugin.so app:tick plugin:tick --wait
	ask_target "fire 100"
	ask_target load
	ask_target "library 3"
	await_file "$TICKER"
	ask_target "fire 5"
	ask stranger "fire 100"
	stop_tool
	assert_hits '{"plugin:tick": 3, "app:tick": 5}'
}

# assert_selects "NAME..." OPTION...: probesnoop traces just these, and probelist lists them.
assert_selects() {
	local name expected

	expected=$(for name in $1; do echo "${PID[$name]}"; done | jq -s sort)
	snoop app:tick "${@:2}"
	for name in a1 a2 b1 b2; do
		ask $name "fire 1"
	done
	stop_tool
	assert_json 'of("event") | map(.pid) | sort' "$expected"
	run -0 probelist --json app:tick "${@:2}"
	assert_json 'map(.pid) | sort' "$expected"
}

@test "a repeated option is a union, and different ones intersect" {
	local a=$TICKER b
	b=$(private_copy "$TICKER")

	make_cgroup
	start_ready a1 "$a"
	start_ready a2 "$a"
	start_ready b1 "$b"
	start_ready b2 "$b"
	echo "${PID[a1]}" >"$CGROUP/cgroup.procs"
	echo "${PID[b1]}" >"$CGROUP/inner/cgroup.procs"

	assert_selects "a1 b2" -p "${PID[a1]}" -p "${PID[b2]}"
	assert_selects "a1 a2 b1 b2" -n "${a##*/}" -n "${b##*/}"
	assert_selects "a1 b1" --cgroup "/${CGROUP##*/}"
	assert_selects "a1" --cgroup "$CGROUP" -n "${a##*/}"
	assert_selects "a1" --cgroup "$CGROUP" -n "${a##*/}" --exact
	assert_selects "b1" --cgroup "$CGROUP" -b "$b"
	assert_selects "b2" -p "${PID[a2]},${PID[b2]}" -n "${b##*/}"
	assert_selects "a2" -p "${PID[a2]},${PID[b2]}" -b "$a"
	assert_selects "a2" -p "${PID[a2]},${PID[b2]}" -b "$a" --exact
}

@test "a script's interpreter is armed before it starts, also through env" {
	echo "#!$TICKER" >direct
	echo "#!/usr/bin/env -S A=b ${TICKER##*/}" >through-env
	chmod +x direct through-env
	for script in ./direct ./through-env; do
		PATH=$PWD:$PATH run -0 --separate-stderr probesnoop --json app:tick -- $script <<<"fire 3"
		assert_hits '{"app:tick": 3}'
	done
}

@test "under sudo the command runs as the caller, and is traced from its start" {
	SUDO_UID=$(id -u nobody) SUDO_GID=$(id -g nobody) SUDO_USER=nobody \
		snoop app:tick -- "$TICKER"
	await_line tool.err '^ready'
	assert_equal "$(ps -o user= --ppid "$TOOL")" nobody
	tell tool "fire 3"
	hang_up tool
	collect_tool
	assert_hits '{"app:tick": 3}'
}

@test "--dry-run lists the sites without privilege, arming or running anything" {
	start_target "${UNPRIVILEGED[@]}" "$TICKER"
	run -0 "${UNPRIVILEGED[@]}" "$(private_copy "$BUILD/bin/probesnoop")" --dry-run --json \
		-p "$TARGET" app:tick
	assert_json 'map([.probe, .module])' "[[\"app:tick\", \"$TICKER\"]]"
	run -0 probesnoop --dry-run --json app:tick -- "$TICKER" </dev/null
	assert_json 'map(.probe)' '["app:tick"]'
}

@test "CAP_BPF and CAP_PERFMON are enough for one's own processes" {
	local caps=+bpf,+perfmon

	require_multi
	build_plugin plugin.so plugin
	start_target "${UNPRIVILEGED[@]}" "$TICKER" ./plugin.so
	start_tool "${UNPRIVILEGED[@]}" --inh-caps $caps --ambient-caps $caps \
		"$(private_copy "$BUILD/bin/probesnoop")" -v --json -p "$TARGET" tick
	ask_target "fire 3"
	ask_target load
	await_file plugin.so
	ask_target "library 5"
	add_worker
	await_armed "$WORKER"
	ask_target "workers 7"
	stop_tool
	assert_hits '{"app:tick": 10, "plugin:tick": 5}'
}

counted_hits() {
	start_target "$TICKER" ./plugin.so
	add_worker
	start_tool probelist -v --json --hits -n "${TICKER##*/}" tick
	ask_target "fire 3"
	ask_target "workers 7"
	ask_target load-from-memory
	await_file memfd:plugin
	ask_target "library 5"
	ask_target unload
	stop_tool
	assert_json 'of("probe") | map({(.provider): .hits}) | add' '{"app": 10, "plugin": 5}'
	assert_json 'summary.events' 15
}

@test "probelist --hits sums over processes, and keeps a library that came and went" {
	build_plugin plugin.so plugin
	each_way counted_hits
}

@test "a silent run names the probe that never fired" {
	start_target "$TICKER"
	run -0 --separate-stderr probesnoop -p "$TARGET" -d 10ms app:tick
	assert_stderr_matches 'no events from app:tick; '
}

@test "a silent run says that no process had the name" {
	run -0 --separate-stderr probesnoop -n "${TICKER##*/}" -d 10ms app:tick
	assert_stderr_matches "no events: there are no processes named ${TICKER##*/}; "
}

@test "a silent run offers the nearest name" {
	run -0 --separate-stderr probesnoop app:tock -- "$TICKER" --fire 1
	assert_stderr_matches 'no events: .*app:tock.*app:tick'
}

@test "a silent run says that the program has no probes" {
	run -0 --separate-stderr probesnoop app:tick -- true
	assert_stderr_matches 'no events: .*no USDT probes'
}

@test "a silent PHP is missing USE_ZEND_DTRACE" {
	run -0 --separate-stderr probesnoop php:function-entry -- php -n -r 'function f() {} f();'
	assert_stderr_matches 'no events from php:function__entry; .*USE_ZEND_DTRACE'
}
