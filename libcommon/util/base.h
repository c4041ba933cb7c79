/* SPDX-License-Identifier: MIT */
/* Basic types, macros and string helpers that all files use. */
#pragma once

#include <errno.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/types.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s32 s32;
typedef __s64 s64;

#define __printf(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define __maybe_unused __attribute__((unused))

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define array_for_each(item, array) \
	for (__auto_type item = &(array)[0]; item < (array) + ARRAY_SIZE(array); item++)

/* Each argument is evaluated once. The counter keeps the names in nested uses apart. */
#define min(a, b) CHOOSE(a, <, b, __COUNTER__)
#define max(a, b) CHOOSE(a, >, b, __COUNTER__)
#define CHOOSE(a, op, b, n) CHOOSE_NUMBERED(a, op, b, n)
#define CHOOSE_NUMBERED(a, op, b, n)                            \
	({                                                      \
		__typeof__((a) + (b)) a_##n = (a), b_##n = (b); \
		a_##n op b_##n ? a_##n : b_##n;                 \
	})

/* -1, 0 or 1, as qsort() wants it. */
#define compare_numbers(a, b) (((a) > (b)) - ((a) < (b)))

static inline bool streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix)
{
	size_t len = strlen(text), tail = strlen(suffix);

	return len >= tail && streq(text + len - tail, suffix);
}

static inline const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static inline const char *plural(u64 count)
{
	return count == 1 ? "" : "s";
}
