/* SPDX-License-Identifier: MIT */
/* The filters and settings that probesnoop gives its BPF program. */
#pragma once

#include "bpf/include/match.h"
#include "bpf/include/tally.h"

#define FILTERS_MAX 8

/* A filter holds if comparing the argument with the literal has one of its outcomes. */
enum ordering {
	IS_LESS = 1 << 0,
	IS_EQUAL = 1 << 1,
	IS_GREATER = 1 << 2,
};

/* The literal is kept in each form that it can take, since an argument's type is the site's. */
struct filter {
	__u8 outcomes;
	__u8 is_number;
	__u8 is_string; /* in quotes, or a glob; a bare word may be either, or a mistake */
	__u8 is_negative;
	__u8 has_fraction; /* it lies between @whole and the next integer up */
	__u32 float_bits;
	__u64 double_bits;
	__u64 whole;
	struct glob text;
};

enum mode {
	MODE_PRINT,
	MODE_COUNT,
	MODE_HIST,
};

/*
 * A site's fetches are one for each filter, and then either the arguments to print or those of
 * --value and --by. Its tag is the number of its probe.
 */
struct snoop_setup {
	__u32 mode;
	__u32 filter_count;
	__u8 has_by;
	struct filter filters[FILTERS_MAX];
};

/* The metrics of a series under --hist. */
enum {
	METRIC_VALUE,
	METRIC_UNUSABLE, /* counts the hits whose value was negative or could not be read */
};
