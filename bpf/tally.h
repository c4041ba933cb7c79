/* SPDX-License-Identifier: MIT */
/* Histograms that are kept in the kernel: what both sides know of them. */
#pragma once

#include "report/cell.h"
#include "shared.h"

/* Series past the limit lose their last item; past this many more, all their items. */
#define TALLY_SPARE_SERIES 64

/* Names a series. Zeroes fill it up to the size that the tool chose. */
struct tally_key {
	__u64 tag;
	char items[];
};

struct cell_key {
	__u32 series;
	__u16 cell;
	__u8 metric;
	__u8 epoch;
};

struct tally_setup {
	__u32 key_size;
	__u32 series_limit;
};

/* Programs that are adding to each epoch's cells, on one CPU. */
struct tally_writers {
	__s64 count[2];
};
