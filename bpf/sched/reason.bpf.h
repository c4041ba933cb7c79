/* SPDX-License-Identifier: MIT */
/* Tells why a thread is blocked, from its system call and the kind of file that it waits on. */
#pragma once

#include <asm/unistd.h>

#include "bpf/net/sock.bpf.h"
#include "bpf/sched/part.h"
#include "bpf/stack/memory.bpf.h"

#define FILE_TYPE_PIPE 0010000
#define FILE_TYPE_REGULAR 0100000
#define POLLED_FILES_MAX 4
#define NO_SYSCALL (-1)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct fdtable___sized {
	unsigned int max_fds;
};

#pragma clang attribute pop

struct syscall {
	int number; /* NO_SYSCALL outside one, and in a 32-bit process, whose numbers differ */
	__u64 first, second;
};

static __always_inline struct syscall syscall_of(void *task)
{
	const void *registers = (void *)bpf_task_pt_regs(task);

#define WORD(index) kernel_field(__u64, registers, (index) * sizeof(__u64))
#ifdef __TARGET_ARCH_arm64
	enum {
		PSTATE = 33,
		ORIG_X0,
		SYSCALLNO,
		MODE_32_BIT = 0x10
	};

	return (struct syscall){ WORD(PSTATE) & MODE_32_BIT ? NO_SYSCALL : WORD(SYSCALLNO),
				 WORD(ORIG_X0), WORD(1) };
#else
	enum {
		ORIG_AX = 15,
		CS = 17,
		CS_64_BIT = 0x33
	};

	return (struct syscall){ (__u16)WORD(CS) == CS_64_BIT ? WORD(ORIG_AX) : NO_SYSCALL,
				 WORD(X86_DI), WORD(X86_SI) };
#endif
#undef WORD
}

static __always_inline int syscall_fourth(void *task)
{
#ifdef __TARGET_ARCH_arm64
	const int index = 3;
#else
	const int index = 7; /* r10 */
#endif

	return kernel_field(int, (void *)bpf_task_pt_regs(task), index * sizeof(__u64));
}

static __always_inline bool is_poll_call(int number)
{
#ifdef __NR_poll
	if (number == __NR_poll)
		return true;
#endif
	return number == __NR_ppoll;
}

/* A listener or a socket that it accepted serves clients. Any other socket is a client itself. */
static __always_inline enum part part_of_socket(struct sock *sk)
{
	if (BPF_CORE_READ(sk, __sk_common.skc_state) == TCP_LISTEN)
		return PART_PEER;
	return sock_is_accepted(sk) ? PART_PEER : PART_CALL;
}

__verified_once int part_of_fd(__u64 task, __u32 fd)
{
	struct fdtable___net *table = BPF_CORE_READ((struct task_struct___net *)task, files, fdt);
	struct file___net *file;

	if (fd >= BPF_CORE_READ((struct fdtable___sized *)table, max_fds))
		return PART_OTHER;
	file = kernel_field(void *, BPF_CORE_READ(table, fd), fd * sizeof(void *));
	switch (BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE_MASK) {
	case FILE_TYPE_SOCKET:
		return part_of_socket(sock_of_file(file));
	case FILE_TYPE_PIPE:
		return PART_CALL;
	case FILE_TYPE_REGULAR:
		return PART_DISK;
	default:
		return PART_OTHER;
	}
}

/*
 * Libraries poll one socket to give it a timeout, often with an eventfd to interrupt the wait. So a
 * few files have the part that they agree on, not counting those that have none.
 */
static __always_inline enum part part_of_poll(void *task, __u64 address, __u64 files, __u32 count)
{
	enum part agreed = PART_OTHER;

	if (!count)
		return PART_SLEEP;
	if (count > POLLED_FILES_MAX)
		return PART_OTHER;
	for (__u32 i = 0; i < POLLED_FILES_MAX && i < count; i++) {
		enum part part = PART_OTHER;
		__u32 fd;

		if (read_user(task, &fd, sizeof(fd), files + i * sizeof(__u64)))
			part = part_of_fd(address, fd);
		if (part != PART_OTHER && agreed != PART_OTHER && part != agreed)
			return PART_OTHER;
		agreed = part == PART_OTHER ? agreed : part;
	}
	return agreed;
}

/* @address is @task as a plain number, which is all that a global function can take. */
static __always_inline enum part part_of_block(void *task, __u64 address, bool in_iowait)
{
	struct syscall call = syscall_of(task);

	/* io_uring claims to wait for a disk, whatever it waits for. */
	if (in_iowait && call.number != __NR_io_uring_enter)
		return PART_DISK;
	if (is_poll_call(call.number))
		return part_of_poll(task, address, call.first, call.second);
	switch (call.number) {
	case __NR_futex:
	case __NR_futex_waitv:
	case __NR_flock:
	case __NR_fcntl:
	case __NR_semop:
	case __NR_semtimedop:
		return PART_LOCK;
	case __NR_nanosleep:
	case __NR_clock_nanosleep:
		return PART_SLEEP;
	case __NR_fsync:
	case __NR_fdatasync:
	case __NR_sync:
	case __NR_syncfs:
	case __NR_msync:
	case __NR_sync_file_range:
	case __NR_io_getevents:
		return PART_DISK;
	case __NR_connect:
	case __NR_wait4:
	case __NR_waitid:
		return PART_CALL;
	case __NR_accept:
	case __NR_accept4:
		return PART_PEER;
	case __NR_read:
	case __NR_readv:
	case __NR_pread64:
	case __NR_preadv:
	case __NR_preadv2:
	case __NR_recvfrom:
	case __NR_recvmsg:
	case __NR_recvmmsg:
	case __NR_write:
	case __NR_writev:
	case __NR_pwrite64:
	case __NR_pwritev:
	case __NR_pwritev2:
	case __NR_sendto:
	case __NR_sendmsg:
	case __NR_sendmmsg:
	case __NR_sendfile:
		return part_of_fd(address, call.first);
#ifdef __NR_select
	case __NR_select:
#endif
	case __NR_pselect6:
		return (int)call.first ? PART_OTHER : PART_SLEEP;
	default:
		return PART_OTHER;
	}
}
