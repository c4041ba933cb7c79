/* SPDX-License-Identifier: MIT */
/* The first bytes of a Redis command, which both the kernel and user space look for. */
#pragma once

#include "bpf/include/shared.h"

#define REDIS_SNIFF_BYTES 9

/* "*", the number of words and a line break. */
static inline bool redis_begins_array(const __u8 *text, __u64 len)
{
	for (__u32 i = 1; i < REDIS_SNIFF_BYTES && i < len; i++) {
		if (text[i] == '\r')
			return i > 1;
		if (text[i] < '0' || text[i] > '9')
			return false;
	}
	return true;
}

/* A word of three letters or more, as an inline command has. User space looks it up. */
static inline bool redis_begins_inline(const __u8 *text, __u64 len)
{
	for (__u32 i = 0; i < REDIS_SNIFF_BYTES && i < len; i++) {
		__u8 lower = text[i] | 0x20;

		if (lower < 'a' || lower > 'z')
			return i >= 3 && (text[i] == ' ' || text[i] == '\r' || text[i] == '\n');
	}
	return len >= REDIS_SNIFF_BYTES;
}

static inline bool redis_begins(const __u8 *text, __u64 len)
{
	return text[0] == '*' ? redis_begins_array(text, len) : redis_begins_inline(text, len);
}
