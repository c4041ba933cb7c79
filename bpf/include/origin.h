/* SPDX-License-Identifier: MIT */
#pragma once

#include <linux/types.h>

#define COMM_SIZE 16

/* When and where an event ended. BPF programs fill it in; ids are those that ps shows here. */
struct origin {
	__u64 time;
	__u32 pid;
	__u32 tid;
	char comm[COMM_SIZE];
};

/* A *worker* is a thread or a goroutine. */
struct worker_id {
	__u64 number; /* the thread's id; the goroutine's id, or in a history its address */
	__u32 pid;
	__u32 is_goroutine;
};
