/* SPDX-License-Identifier: MIT */
/* Reading a running process's memory, which can change or vanish at any moment. */
#pragma once

#include "util/base.h"

/* All zeroes, but for @pid, reads that process. */
struct memory {
	pid_t pid;
	/* Tests and fuzzers read from this instead. */
	bool (*read)(u64 address, void *to, size_t size);
};

/* Sets errno to ESRCH if the process has exited. */
bool memory_read(const struct memory *memory, u64 address, void *to, size_t size);

/* 0 if it cannot be read. */
static inline u64 memory_word(const struct memory *memory, u64 address)
{
	u64 word;

	return memory_read(memory, address, &word, sizeof(word)) ? word : 0;
}
