/* SPDX-License-Identifier: MIT */
/* Where a system call that moves bytes has its socket and its buffers. */
#pragma once

#include <asm/errno.h>
#include <asm/unistd.h>

#include "bpf/include/common.bpf.h"
#include "bpf/net/stream.h"

#include <bpf/bpf_core_read.h>

#define MSG_OOB 0x1
#define MSG_PEEK 0x2
#define MSG_TRUNC 0x20
#define MSG_ERRQUEUE 0x2000

struct user_iovec {
	__u64 base;
	__u64 len;
};

struct user_msghdr_front {
	__u64 name;
	__u64 name_len;
	__u64 iov;
};

struct user_mmsghdr {
	struct user_msghdr_front front;
	__u64 rest[4];
	__u32 len;
};

enum buffer_kind {
	BUFFER_UNKNOWN, /* not a call that we know: io_uring, mostly */
	BUFFER_NONE,	/* the bytes never were in the process's memory */
	BUFFER_PLAIN,
	BUFFER_IOVEC,
	BUFFER_MSGHDR,
	BUFFER_MMSGHDR,
};

struct call_shape {
	enum buffer_kind buffer; /* which is always the second argument */
	__u8 direction;
	__u8 fd_arg;
	__u8 flags_arg; /* 0 if it has none that matter */
};

static __always_inline struct call_shape shape_of_call(long number)
{
	switch (number) {
	case __NR_read:
		return (struct call_shape){ BUFFER_PLAIN, DIR_IN };
	case __NR_recvfrom:
		return (struct call_shape){ BUFFER_PLAIN, DIR_IN, .flags_arg = 3 };
	case __NR_readv:
	case __NR_preadv2:
		return (struct call_shape){ BUFFER_IOVEC, DIR_IN };
	case __NR_recvmsg:
		return (struct call_shape){ BUFFER_MSGHDR, DIR_IN, .flags_arg = 2 };
	case __NR_recvmmsg:
		return (struct call_shape){ BUFFER_MMSGHDR, DIR_IN, .flags_arg = 3 };
	case __NR_write:
	case __NR_sendto:
		return (struct call_shape){ BUFFER_PLAIN, DIR_OUT };
	case __NR_writev:
	case __NR_pwritev2:
		return (struct call_shape){ BUFFER_IOVEC, DIR_OUT };
	case __NR_sendmsg:
		return (struct call_shape){ BUFFER_MSGHDR, DIR_OUT };
	case __NR_sendmmsg:
		return (struct call_shape){ BUFFER_MMSGHDR, DIR_OUT };
	case __NR_sendfile:
		return (struct call_shape){ BUFFER_NONE, DIR_OUT };
	case __NR_splice:
		return (struct call_shape){ BUFFER_NONE, DIR_OUT, .fd_arg = 2 };
	default:
		return (struct call_shape){ BUFFER_UNKNOWN };
	}
}

/*
 * call_number() is -1 in a 32-bit process, whose calls have other numbers. call_is_running()
 * tells a call from work done after it: io_uring receives on the way back to user space, while
 * the registers still hold the last call's arguments.
 */
#ifdef __TARGET_ARCH_x86
#define USER_CS_64 0x33

struct pt_regs___call {
	unsigned long di, si, dx, r10, ax, orig_ax, cs, r14;
} __attribute__((preserve_access_index));

static __always_inline long call_number(const struct pt_regs___call *regs)
{
	/* Linux 6.9 narrowed the field. */
	return (__u16)BPF_CORE_READ_BITFIELD(regs, cs) == USER_CS_64 ? (long)regs->orig_ax : -1;
}

static __always_inline bool call_is_running(const struct pt_regs___call *regs)
{
	return (long)regs->ax == -ENOSYS;
}

#define GOROUTINE(regs) ((regs)->r14)

#define CALL_ARGS(regs)                                         \
	{                                                       \
		(regs)->di, (regs)->si, (regs)->dx, (regs)->r10 \
	}
#else
#define PSR_MODE32 0x10

struct pt_regs___call {
	__u64 regs[31], pstate, orig_x0;
	__s32 syscallno;
} __attribute__((preserve_access_index));

static __always_inline long call_number(const struct pt_regs___call *regs)
{
	return regs->pstate & PSR_MODE32 ? -1 : regs->syscallno;
}

static __always_inline bool call_is_running(const struct pt_regs___call *regs)
{
	return regs->regs[0] == regs->orig_x0;
}

#define GOROUTINE(r) ((r)->regs[ARM64_X28])

#define CALL_ARGS(r)                                                   \
	{                                                              \
		(r)->orig_x0, (r)->regs[1], (r)->regs[2], (r)->regs[3] \
	}
#endif

/* Each is loaded by itself, because the verifier allows no arithmetic on @regs. */
static __always_inline __u64 call_arg(const struct pt_regs___call *regs, __u8 index)
{
	volatile __u64 args[] = CALL_ARGS(regs);

	return index == 0 ? args[0] : index == 1 ? args[1] : index == 2 ? args[2] : args[3];
}
