/* SPDX-License-Identifier: MIT */
/* What ksym.bpf.c is run on. */
#pragma once

#include <linux/types.h>

struct ksym {
	__u64 address;
	char name[256]; /* the result: "name", "name [module]", or "0x..." if there is no symbol */
};
