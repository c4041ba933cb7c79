// SPDX-License-Identifier: MIT
/*
 * Runs at probes in Go's scheduler, and sends a record whenever a goroutine starts or stops
 * running. A parked goroutine does not block its thread, so the kernel's scheduler cannot tell.
 */
#include "bpf/include/site.bpf.h"
#include "bpf/sched/goroutines.h"
#include "bpf/sched/reason.bpf.h"

/* Of runtime.pollDesc. */
#define POLL_FD_AT 8
#define POLL_WAITER_AT_MAX 40
#define POLL_SELF_AFTER_WAITER_MIN 160
#define POLL_WORDS_SEARCHED 16

/*
 * The reason that gopark() is given for Go's execution tracer, which is more stable than the one
 * for tracebacks. Go 1.22 renumbered them, and the two sets do not overlap.
 */
enum {
	BLOCK_FOREVER = 1,
	BLOCK_NETWORK,
	BLOCK_SELECT,
	BLOCK_CONDITION,
	BLOCK_SYNC,
	BLOCK_SEND,
	BLOCK_RECEIVE,
	BLOCK_GC_ASSIST,
	BLOCK_UNTIL_GC_ENDS = 13,
	BLOCK_SLEEP,

	OLD_BLOCK_FOREVER = 16,
	OLD_BLOCK_SLEEP = 19,
	OLD_BLOCK_UNTIL_GC_ENDS, /* also of the runtime's idle goroutines */
	OLD_BLOCK_SEND = 22,
	OLD_BLOCK_RECEIVE,
	OLD_BLOCK_SELECT,
	OLD_BLOCK_SYNC,
	OLD_BLOCK_CONDITION,
	OLD_BLOCK_NETWORK,
	OLD_BLOCK_GC_ASSIST = 42,
};

static __always_inline __u64 argument(const __u64 *registers, const int index)
{
	const __u8 numbers[] = GO_ARGUMENT_REGISTERS;

	return registers[numbers[index]];
}

/*
 * @waiter is the address of a pollDesc's field for its reader or its writer. The offsets differ
 * between releases, but the struct ends with a pointer to itself. Returns -1 if none is found.
 */
__verified_once int polled_fd(__u64 waiter)
{
	__u64 words[POLL_WORDS_SEARCHED], self = 0;
	int fd;

	if (user_read(words, sizeof(words), waiter + POLL_SELF_AFTER_WAITER_MIN))
		return -1;
	for (int i = 0; i < POLL_WORDS_SEARCHED && !self; i++) {
		if (waiter - words[i] <= POLL_WAITER_AT_MAX)
			self = words[i];
	}
	return self && !user_read(&fd, sizeof(fd), self + POLL_FD_AT) ? fd : -1;
}

static __always_inline void note_network_wait(struct goroutine_event *event, __u64 waiter)
{
	int fd = polled_fd(waiter);
	struct sock *sk;

	event->part = part_of_fd(bpf_get_current_task(), fd);
	sk = event->part == PART_CALL ? sock_of_fd(fd) : NULL;
	if (sk)
		read_peer((__u64)sk, &event->peer);
}

static __always_inline void note_park(struct goroutine_event *event, const __u64 *registers)
{
	switch ((__u8)argument(registers, 3)) {
	case BLOCK_NETWORK:
	case OLD_BLOCK_NETWORK:
		note_network_wait(event, argument(registers, 1));
		break;
	case BLOCK_SELECT:
	case BLOCK_RECEIVE:
	case OLD_BLOCK_SELECT:
	case OLD_BLOCK_RECEIVE:
		event->awaits_channel = true;
		event->part = PART_LOCK;
		break;
	case BLOCK_FOREVER:
	case BLOCK_CONDITION:
	case BLOCK_SYNC:
	case BLOCK_SEND:
	case OLD_BLOCK_FOREVER:
	case OLD_BLOCK_CONDITION:
	case OLD_BLOCK_SYNC:
	case OLD_BLOCK_SEND:
		event->part = PART_LOCK;
		break;
	case BLOCK_SLEEP:
	case OLD_BLOCK_SLEEP:
		event->part = PART_SLEEP;
		break;
	case BLOCK_GC_ASSIST:
	case BLOCK_UNTIL_GC_ENDS:
	case OLD_BLOCK_GC_ASSIST:
	case OLD_BLOCK_UNTIL_GC_ENDS:
		event->part = PART_GC;
		break;
	default:
		event->part = PART_OTHER;
	}
}

SEC("uprobe")
int on_change(__u64 *registers)
{
	const struct site_spec *spec = site_enter(registers);
	struct goroutine_event event = {};
	__u64 first = argument(registers, 0), second = argument(registers, 1);

	if (!spec)
		return 0;
	/* The verifier refuses a read of the context at an offset that was chosen at run time. */
	barrier_var(first);
	barrier_var(second);
	record_init(&event.record, spec->role, 0, bpf_ktime_get_ns());
	event.goroutine = spec->role == GOROUTINE_READY ? second : first;
	if (spec->role == GOROUTINE_PARKS) {
		event.goroutine = registers[REGISTER_GOROUTINE];
		note_park(&event, registers);
	}
	record_send(&event,
		    event.peer.family ? sizeof(event) : offsetof(struct goroutine_event, peer));
	return 0;
}
