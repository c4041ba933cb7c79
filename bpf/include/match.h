/* SPDX-License-Identifier: MIT */
#pragma once

#include <linux/types.h>

#define GLOB_SIZE 256

struct glob {
	char text[GLOB_SIZE]; /* ends in NUL */
	__u8 has_wildcards;   /* without it, * and ? are themselves */
};
