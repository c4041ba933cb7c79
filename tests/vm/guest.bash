# Boots $GUEST, such as 6.1-amd64, once for a file of tests. The tools run in the guest, and the
# assertions here, where they need not be emulated.

# shellcheck disable=SC2034 # The variables are for the tests.

load ../lib/helpers

SERIES=${GUEST%-*} ARCH=${GUEST#*-}
CONSOLE=$BATS_FILE_TMPDIR/console
KEYBOARD=$BATS_FILE_TMPDIR/keyboard
PATIENCE=${GUEST_PATIENCE:-180}

# The tools get no more privilege than docs/kernels.md says that they need.
CAPABILITIES=+bpf,+perfmon
[[ $SERIES != 6.1 ]] || CAPABILITIES=+sys_admin

# Emulation with a thread for each CPU can crash a kernel that patches its own code.
boot() {
	local -a machine
	local options='quiet loglevel=1 panic=-1 mitigations=off cryptomgr.notests'

	case $ARCH in
	amd64) machine=(qemu-system-x86_64 -cpu max) options+=' console=ttyS0' ;;
	arm64) machine=(qemu-system-aarch64 -machine virt -cpu cortex-a72) ;;
	esac
	[[ $SERIES == 6.1 ]] || options+=' preempt=full'

	exec timeout --foreground "${GUEST_SECONDS:-1200}" "${machine[@]}" -accel tcg,thread=single -smp 2 -m 1G \
		-nodefaults -nic none -display none -serial stdio -no-reboot -append "$options ${GUEST_OPTIONS:-}" \
		-kernel "$BUILD/vm/linux-$GUEST" -initrd "$BUILD/vm/initrd-${GUEST_IMAGE:-$ARCH}"
}

has_said() {
	grep -aq "$1" "$CONSOLE" || gone "$QEMU"
}

await_guest() {
	await has_said "$1"
	grep -aq "$1" "$CONSOLE" || fail "the guest has ended: $(tail -n 40 "$CONSOLE")"
}

setup_file() {
	mkfifo "$KEYBOARD"
	touch "$CONSOLE"
	boot <>"$KEYBOARD" >>"$CONSOLE" 2>&1 3>&- &
	export QEMU=$!
	await_guest ready
}

teardown_file() {
	kill "$QEMU"
}

# A guest that is stuck would make each later test wait, or give it this one's answer.
teardown() {
	grep -aq '^done' "$CONSOLE" || kill "$QEMU"
	grep -av '^out' "$CONSOLE" | tail -n 40
}

# in_guest COMMAND...: sets what `run --separate-stderr` sets. tests/vm/init is the other end.
in_guest() {
	: >"$CONSOLE"
	echo "${*@Q}" 1<>"$KEYBOARD"
	await_guest '^done [0-9]'
	status=$(sed -n 's/^done //p' "$CONSOLE")
	output=$(sed -n 's/^out //p' "$CONSOLE")
	stderr=$(sed -n 's/^err //p' "$CONSOLE")
	mapfile -t lines <<<"$output"
}

# trace FIXTURE COMMANDS TOOL [OPTION...]: a whole run, as nobody with $CAPABILITIES.
trace() {
	in_guest trace "$CAPABILITIES" "$@"
	assert_success
}
