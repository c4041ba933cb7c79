# Helpers for tests/common/finding_*.bats, which use probesnoop to test how processes and files
# are found and attached to.

# shellcheck disable=SC2034,SC2154 # Variables go to the tests, and come from helpers.bash.

load "${BASH_SOURCE[0]%/*}/helpers.bash"

# $TICKER is a copy with a name of its own, so that no option can select another process.
setup() {
	require_tracing
	TICKER=$(private_copy "$FIXTURES/finding/ticker")
	cd "$BATS_TEST_TMPDIR" || return
}

snoop() {
	start_tool probesnoop -v --json "$@"
}

# each_way FUNCTION: runs it with the kernel's best links, and then with perf events.
each_way() {
	"$@"
	PROBEKIT_DISABLE=uprobe_multi "$@"
}

# add_worker [NAME [PID]]: sets $WORKER.
add_worker() {
	ask "${1:-target}" "add-worker ${2:-0}"
	WORKER=$(said "${1:-target}" worker)
}

# restart_target COMMAND: sends a command after which the target prints "ready" again.
restart_target() {
	local before

	before=$(grep -c '^ready' target.out)
	tell target "$1"
	await_line target.out '^ready' $((before + 1))
}

semaphore_is() {
	ask "$1" semaphore
	[[ $(said "$1" semaphore) == "$2" ]]
}

# await_semaphore NAME VALUE: waits until the process itself reads that value in its semaphore.
await_semaphore() {
	await semaphore_is "$@"
}

# await_file REGEX [COUNT]: returns once the tool has armed such a file that many times.
await_file() {
	await_line tool.err "armed .* in .*$1" "${2:-1}"
}

# plugin_source PROVIDER [FUNCTION]: C for a function that fires PROVIDER:tick.
plugin_source() {
	cat <<-EOF
		#include <sys/sdt.h>
		void ${2:-plugin_fire}(long count) { while (count--) DTRACE_PROBE1($1, tick, count); }
	EOF
}

# build_plugin FILE PROVIDER [CC_OPTION...]
build_plugin() {
	plugin_source "$2" | gcc -O2 -shared -fPIC -o "$1" "${@:3}" -xc -
}

# link_ticker FILE CC_OPTION...
link_ticker() {
	gcc -pthread -o "$1" "$BUILD/obj/tests/fixtures/finding/ticker.o" "${@:2}"
}

# assert_hits '{"PROVIDER:NAME": COUNT, ...}'
assert_hits() {
	assert_json 'of("event") | tally(.provider + ":" + .name)' "$1"
	assert_nothing_lost
}

# assert_hits_by_pid [PID COUNT]...
assert_hits_by_pid() {
	assert_json 'of("event") | tally(.pid)' "{$(printf '"%s": %s,' "$@" | sed 's/,$//')}"
	assert_nothing_lost
}

assert_late() {
	assert_json 'summary.late' "$1"
}
