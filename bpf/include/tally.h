/* SPDX-License-Identifier: MIT */
/* The layout of the histograms in tally.bpf.h, shared with user space. */
#pragma once

#include "bpf/include/cell.h"
#include "bpf/include/shared.h"

/* In a full table a new key loses its last item. After this many more, it loses them all. */
#define TALLY_SPARE_SERIES 64

#define ARRAY_CELLS 1024

/* A series whose key has no items needs no entry: its id is this plus its tag. */
#define TAG_SERIES (1U << 29)

/* The ids of other series are 1 plus a count that wraps at this mask. */
#define SERIES_ID_MASK (TAG_SERIES / 2 - 1)

/* Names a series. Zeroes fill it up to the size that the tool chose. */
struct tally_key {
	__u64 tag;
	char items[];
};

union cell_key {
	struct {
		__u32 series;
		__u16 cell;
		__u8 metric;
		__u8 epoch;
	};
	__u64 bits;
};

/* In the kernel a cell's minimum is kept inverted, so that an empty cell is all zeroes. */
struct cell_array {
	struct keyed_cell {
		union cell_key key;
		struct cell_count counted;
	} cells[ARRAY_CELLS];
};

struct tally_setup {
	__u32 key_size;
	__u32 capacity; /* keys that the table takes */
};

/* Programs that are adding to each epoch's cells, on one CPU. */
struct tally_writers {
	__s64 count[2];
};
