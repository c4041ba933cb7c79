#!/usr/bin/env bats
# Targets, and tools, in other mount and PID namespaces.

# shellcheck disable=SC2016 # The scripts in single quotes are for the inner shells.

load ../lib/finding

only_child() {
	pgrep -P "$1"
}

inner_file() {
	start_target unshare -m sh -c 'mount --bind inner.so plugin.so && exec "$0" ./plugin.so' "$TICKER"
	ask_target load
	run -0 probelist --json -p "$TARGET" tick
	assert_json 'map(.provider) | sort' '["app", "inner"]'
	snoop -p "$TARGET" inner:tick
	ask_target "library 7"
	stop_tool
	assert_hits '{"inner:tick": 7}'
}

@test "of two files at one path, the one in the target's mount namespace is traced" {
	build_plugin plugin.so outer
	build_plugin inner.so inner -O0
	each_way inner_file
}

from_outside() {
	start_target unshare -pf --mount-proc --kill-child "$TICKER"
	inner=$(only_child "$TARGET")
	snoop -p "$inner" app:tick "$@"
	add_worker
	outer_pid=$(only_child "$inner")
	[[ $1 ]] || await_armed "$outer_pid"
	ask_target "fire 3"
	ask_target "workers 5"
	end_target
	collect_tool
	assert_hits_by_pid "$inner" 3 "$outer_pid" 5
}

@test "a tool outside a PID namespace shows the PIDs of the outside" {
	each_way from_outside
	from_outside --exact
}

# The tool joins a namespace whose first process has the target one namespace deeper.
from_inside() {
	start_ready stranger "$TICKER"
	start_target unshare -pf --mount-proc --kill-child unshare -pf "$TICKER"
	init=$(only_child "$TARGET")
	start_tool nsenter -t "$init" -p -m probesnoop --json app:tick "$@"
	ask_target "fire 3"
	ask stranger "fire 5"
	kill -INT "$(only_child "$TOOL")"
	collect_tool
	assert_hits_by_pid 2 3
	end_target
}

@test "a tool inside a PID namespace shows its PIDs, and nothing from outside" {
	each_way from_inside -p 2
	from_inside -p 1 --exact
	from_inside -n "${TICKER##*/}"
	from_inside -b "$TICKER"
}

@test "a tool that is the first process of its namespace traces its command" {
	run -0 --separate-stderr unshare -pf --mount-proc probesnoop --json app:tick -- \
		"$TICKER" --fire 3
	assert_json 'of("event") | map(.comm) | [length, unique]' "[3, [\"${TICKER##*/}\"]]"
}

@test "a /proc of another namespace is refused" {
	assert_error 1 'not that of this PID namespace' unshare -pf probesnoop -p 1 app:tick
}

# "${OVERLAID[@]}" COMMAND... runs it where one/ and two/ are overlays on lower/.
make_overlays() {
	grep -qw overlay /proc/filesystems || modprobe overlay || skip "the kernel has no overlayfs"
	mkdir lower one two upper
	cp "$TICKER" lower/ticker
	OVERLAID=(unshare -m sh -ec '
		mount -t tmpfs tmpfs upper
		for name in one two; do
			mkdir upper/$name upper/$name.work
			mount -t overlay -o lowerdir=lower,upperdir=upper/$name,workdir=upper/$name.work \
				overlay $name
		done
		exec "$@"' -)
}

two_containers() {
	start_ready one "${OVERLAID[@]}" one/ticker
	start_ready two "${OVERLAID[@]}" two/ticker
	start_ready host lower/ticker
	snoop -p "${PID[one]},${PID[two]},${PID[host]}" app:tick "$@"
	ask one "fire 3"
	ask two "fire 5"
	ask host "fire 7"
	stop_tool
	assert_hits_by_pid "${PID[one]}" 3 "${PID[two]}" 5 "${PID[host]}" 7
}

@test "one file under two overlays counts each hit once" {
	make_overlays
	each_way two_containers
	each_way two_containers --exact
}

@test "-b goes on when touch makes overlayfs copy its file up" {
	make_overlays
	start_target "${OVERLAID[@]}" one/ticker
	inside=(nsenter -t "$TARGET" -m env -C "$PWD")
	start_tool "${inside[@]}" probesnoop -v --json -b one/ticker app:tick
	"${inside[@]}" touch one/ticker
	await_line tool.err 'armed .*ticker for every process' 2
	"${inside[@]}" one/ticker --fire 3
	ask_target "fire 5"
	stop_tool
	assert_hits '{"app:tick": 8}'
}

@test "a process that goes from one overlay to another counts each hit once" {
	make_overlays
	start_target "${OVERLAID[@]}" one/ticker two/ticker
	snoop -p "$TARGET" app:tick
	restart_target exec
	# By the time a later fork is answered, so is the exec.
	add_worker
	await_armed "$WORKER"
	add_worker
	await_armed "$WORKER"
	ask_target "fire 3"
	stop_tool
	assert_hits_by_pid "$TARGET" 3
}
