# Helpers for all bats files: starting processes, waiting for them, and asserting. A typical test:
#
#	start_target "$FIXTURES/spans"            # returns once it has printed "ready"
#	start_tool spanlat -p "$TARGET" --json x  # returns once it has printed "Tracing"
#	ask_target "flat 101"                     # returns once it has printed "done"
#	stop_tool                                 # sets $output and $stderr, as `run` does
#	assert_json 'of("histogram")[0].count' 101
#
# Nothing waits for a length of time: a test waits for something to happen, or fails.

# shellcheck disable=SC2034 # The variables are for the tests.

bats_require_minimum_version 1.5.0
bats_load_library bats-support
bats_load_library bats-assert

ROOT=$(realpath "${BASH_SOURCE[0]%/*}/../..")
BUILD=$(cd "$ROOT" && realpath "${BUILD:-build}")
FIXTURES=$BUILD/fixtures
PATH=$BUILD/bin:$PATH:/usr/sbin
# Debian's Python has USDT probes, which another python3 on the PATH may lack.
PYTHON=/usr/bin/python3
PATIENCE=${PATIENCE:-60}

# Indexed by the name given to `start`: each process's PID, and our descriptor for its stdin.
declare -gA PID=() STDIN=()

# --- Skipping

have_capability() {
	(($(sed -n 's/^CapEff:\s*/0x/p' /proc/self/status) >> $1 & 1))
}

# Capabilities held in a user namespace do not count for BPF.
require_tracing() {
	local cap_sys_admin=21

	if ! have_capability $cap_sys_admin || ! grep -q 4294967295 /proc/self/uid_map; then
		skip "tracing needs root (CAP_SYS_ADMIN)"
	fi
	[[ -e /sys/kernel/btf/vmlinux ]] || skip "the kernel has no BTF"
}

# require_kernel_type NAME: skips unless the kernel's BTF has that type or enumerator.
require_kernel_type() {
	grep -qaF "$1" /sys/kernel/btf/vmlinux || skip "the kernel has no $1"
}

require_multi() {
	require_kernel_type BPF_TRACE_UPROBE_MULTI
}

# --- Processes

# await COMMAND...: returns once COMMAND succeeds. Each try costs CPU, so the pauses grow to 0.2 s.
await() {
	local deadline=$((SECONDS + PATIENCE)) await_ms=10

	until "$@"; do
		((SECONDS < deadline)) || fail "waited $PATIENCE s for: $*" || return
		sleep "${await_ms}e-3"
		await_ms=$((await_ms < 133 ? await_ms * 3 / 2 : 200))
	done
}

gone() {
	! kill -0 "$1" 2>/dev/null
}

# start NAME COMMAND...: runs it in the background, in a process group that teardown ends. Its
# stdout and stderr go to NAME.out and NAME.err in the test's directory.
start() {
	local name=$1 stem=$BATS_TEST_TMPDIR/$1 fd
	shift

	[[ ! ${PID[$name]:-} ]] || end_group "${PID[$name]}"
	[[ ! ${STDIN[$name]:-} ]] || hang_up "$name"
	rm -f "$stem".{in,out,err}
	mkfifo "$stem.in"
	touch "$stem".{out,err}
	(
		# If inherited, these would keep bats waiting and hide EOF from other processes.
		for fd in 3 "${STDIN[@]}"; do exec {fd}>&-; done
		# A shell makes its background jobs ignore SIGINT and SIGQUIT.
		exec env --default-signal setsid "$@"
	) <"$stem.in" >>"$stem.out" 2>>"$stem.err" &
	PID[$name]=$!
	exec {fd}>"$stem.in"
	STDIN[$name]=$fd
}

has_lines() {
	(($(grep -acE -- "$2" "$BATS_TEST_TMPDIR/$1") >= ${3:-1}))
}

has_lines_or_gone() {
	has_lines "$@" || gone "${PID[${1%.*}]}"
}

# await_line NAME.out|NAME.err REGEX [COUNT]: returns once that many lines match.
await_line() {
	await has_lines_or_gone "$@"
	has_lines "$@" || fail "${1%.*} ended before it printed: $2"
}

# start_ready NAME COMMAND...: also waits for a line that starts with "ready".
start_ready() {
	start "$@"
	await_line "$1.out" '^ready'
}

# said NAME WORDS: prints the rest of the last line of its stdout that starts with WORDS.
said() {
	sed -n "s/^$2 \?//p" "$BATS_TEST_TMPDIR/$1.out" | tail -n 1
}

# tell NAME LINE: writes to its stdin.
tell() {
	echo "$2" >&"${STDIN[$1]}"
}

# ask NAME LINE: also waits for one more line that starts with "done". $REPLY is the rest of it.
ask() {
	local before

	before=$(grep -ac '^done' "$BATS_TEST_TMPDIR/$1.out" || true)
	tell "$1" "$2"
	await_line "$1.out" '^done' $((before + 1))
	REPLY=$(said "$1" 'done')
}

hang_up() {
	local fd=${STDIN[$1]}

	exec {fd}>&-
	unset "STDIN[$1]"
}

# collect NAME: waits for its end, and sets what `run --separate-stderr` sets.
collect() {
	await gone "${PID[$1]}"
	status=0
	wait "${PID[$1]}" || status=$?
	output=$(<"$BATS_TEST_TMPDIR/$1.out")
	stderr=$(<"$BATS_TEST_TMPDIR/$1.err")
	mapfile -t lines <"$BATS_TEST_TMPDIR/$1.out"
	mapfile -t stderr_lines <"$BATS_TEST_TMPDIR/$1.err"
}

# SIGTERM first, so that a server stops its workers and removes its shared memory.
end_group() {
	kill -TERM -- "-$1" 2>/dev/null || return 0
	kill -CONT -- "-$1" 2>/dev/null || true
	PATIENCE=10 await gone "$1" || true
	kill -KILL -- "-$1" 2>/dev/null || true
}

# A file with a teardown of its own calls this from there. bats shows the output on failure only.
clean_up() {
	local name

	for name in "${!PID[@]}"; do
		end_group "${PID[$name]}"
		tail -v -n 20 "$BATS_TEST_TMPDIR/$name".{out,err} | cut -c -400
	done
}

teardown() {
	clean_up
}

# --- One target and one tool, which is what most tests have

# The target prints "ready", then answers each line of its stdin with "done", and exits at EOF.
start_target() {
	start_ready target "$@"
	TARGET=${PID[target]}
}

ask_target() {
	ask target "$1"
}

end_target() {
	hang_up target
	collect target
	assert_success
}

start_tool() {
	start tool "$@"
	TOOL=${PID[tool]}
	await_line tool.err '^Tracing'
}

# await_armed PID...: returns once a tool that runs with -v has attached to these new children.
await_armed() {
	local pid

	for pid; do
		await_line tool.err "armed .* for PID $pid "
	done
}

# Waits for a tool that exits by itself, and checks that it succeeded.
collect_tool() {
	collect tool
	assert_success
}

stop_tool() {
	stop_tool_with INT
}

stop_tool_with() {
	kill "-$1" "$TOOL"
	collect_tool
}

# --- bpftrace, as an independent check

# start_bpftrace PID PROGRAM: returns once it has attached. Name probes as usdt:*:PROVIDER:NAME.
start_bpftrace() {
	# "Attaching" and BEGIN both come too early. This is how bpftrace's own tests wait.
	start bpftrace env __BPFTRACE_NOTIFY_PROBES_ATTACHED=1 bpftrace -B line -p "$1" -e "$2"
	await_line bpftrace.err '^__BPFTRACE_NOTIFY_PROBES_ATTACHED'
}

# Sets $output and $lines to what the program printed, and then its maps, as in "@hits: 101".
stop_bpftrace() {
	local _

	# It can miss a signal that comes while it prints.
	for _ in 1 2 3; do
		kill -INT "${PID[bpftrace]}"
		PATIENCE=15 await gone "${PID[bpftrace]}" && break
	done
	collect bpftrace
	output=$(grep -avE '^(Attaching [0-9]+ probe|$)' <<<"$output" || true)
	mapfile -t lines <<<"$output"
	assert_success
}

# --- Files, ports and users

free_port() {
	"$PYTHON" -Sc 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

listening() {
	grep -q ": 0100007F:$(printf %04X "$1") 00000000:0000 0A" /proc/net/tcp
}

# await_port PORT: returns once it is open on 127.0.0.1, without making a connection.
await_port() {
	await listening "$1"
}

let_others_in() {
	chmod a+x "$BATS_RUN_TMPDIR" "${BATS_TEST_TMPDIR%/*}" "$BATS_TEST_TMPDIR"
}

# Prints the path of a copy that no other process maps, and that any user can run.
private_copy() {
	local copy

	let_others_in
	copy=$(mktemp "$BATS_TEST_TMPDIR/pk-XXXXXXXX")
	install -m 755 "$1" "$copy"
	echo "$copy"
}

# Prints the path of a new directory that belongs to the user of $UNPRIVILEGED.
unprivileged_directory() {
	local directory

	let_others_in
	directory=$(mktemp -d "$BATS_TEST_TMPDIR/XXXX")
	((EUID)) || chown nobody "$directory"
	echo "$directory"
}

# "${UNPRIVILEGED[@]}" COMMAND... runs it without root's privileges, under the same PID.
UNPRIVILEGED=(env)
((EUID)) || UNPRIVILEGED=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)

# start_jit NAME: fixtures/stacks/work, as $TARGET, with a /tmp of its own. $MAP is its perf map,
# and $ENTRY the start of a line for its generated code.
start_jit() {
	start_ready "$1" unshare -m sh -c \
		'exec 9<"$1" && mount -t tmpfs none /tmp && exec /proc/self/fd/9' - "$FIXTURES/stacks/work"
	TARGET=${PID[$1]}
	MAP=/proc/$TARGET/root/tmp/perf-$TARGET.map
	ENTRY="$(said "$1" 'generated at') 0x20"
}

postgres_directory() {
	printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1
}

# Starts a new cluster that listens only on a private Unix socket; psql and pgbench then use it.
# $POSTGRES is the postmaster, which gets any arguments.
start_postgres() {
	local data template=$BATS_FILE_TMPDIR/cluster.tar

	data=$(unprivileged_directory)
	PATH=$(postgres_directory):$PATH
	export PGHOST=$data PGPORT=5432 PGUSER=tester PGDATABASE=postgres
	# initdb takes over a second, so it runs once for each file of tests.
	if [[ -e $template ]]; then
		tar -C "$data" -xf "$template"
	else
		"${UNPRIVILEGED[@]}" env -C / initdb --no-sync --no-locale --wal-segsize=1 -A trust -U tester \
			"$data" >/dev/null
		tar -C "$data" -cf "$template" .
	fi
	start postgres "${UNPRIVILEGED[@]}" env -C / postgres -D "$data" -k "$data" -h '' -F \
		-c autovacuum=off "$@"
	POSTGRES=${PID[postgres]}
	await_line postgres.err 'ready to accept connections'
}

# --- Assertions

# json FILTER [JQ_OPTION...]: FILTER over the array of the JSON lines in $output. In a filter,
# of("TYPE") is the array of the records of that type, and `summary` is the summary.
json() {
	jq --slurp --compact-output --sort-keys "${@:2}" '
		def of($type): map(select(.type == $type));
		def summary: of("summary")[0];
		def tally(f): map(f) | group_by(.) | map({(.[0] | tostring): length}) | add // {};
		'"$1" <<<"$output"
}

# assert_json FILTER [EXPECTED [JQ_OPTION...]]: EXPECTED is JSON, and `true` if left out.
assert_json() {
	local actual expected

	# Starting jq is the largest cost of many tests, so a success takes only one.
	[[ $(json "[$1] == \$expected_" "${@:3}" --slurpfile expected_ <(echo "${2:-true}")) != true ]] || return 0
	actual=$(json "$1" "${@:3}")
	expected=$(jq --compact-output --sort-keys . <<<"${2:-true}")
	[[ $actual == "$expected" ]] ||
		fail "$(printf 'filter   : %s\nexpected : %s\nactual   : %s' "$1" "$expected" "$actual")"
}

assert_nothing_lost() {
	assert_json '.[-1] | [.type, .lost, .unpaired, .evicted]' '["summary", 0, 0, 0]'
}

# assert_spans '{"NAME": COUNT, ...}': spanlat's histograms have these counts.
assert_spans() {
	assert_json 'of("histogram") | map({(.key.span): .count}) | add' "$1"
	assert_nothing_lost
}

assert_stderr_matches() {
	grep -aqE -- "$1" <<<"$stderr" || fail "no line of stderr matches '$1': $stderr"
}

# assert_error STATUS REGEX COMMAND...: it prints one line, "TOOL: cause; remedy", on stderr.
assert_error() {
	run --separate-stderr timeout "$PATIENCE" "${@:3}"
	assert_stderr_matches "$2"
	assert_stderr_matches '^[^ ]+: .+; .+'
	assert_equal "${#stderr_lines[@]}" 1
	assert_failure "$1"
	assert_output ''
}
