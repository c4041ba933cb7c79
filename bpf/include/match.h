/* SPDX-License-Identifier: MIT */
/* A glob in the form that match.bpf.h takes. */
#pragma once

#include <linux/types.h>

#define GLOB_SIZE 256

struct glob {
	char text[GLOB_SIZE]; /* ends in NUL */
	__u8 has_wildcards;   /* without it, * and ? are themselves */
};
