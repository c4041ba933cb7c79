/* SPDX-License-Identifier: MIT */
/* The user-space half of bpf/include/tally.bpf.h: moves what programs have counted into series. */
#pragma once

#include <bpf/libbpf.h>

#include "report/series.h"
#include "bpf/include/tally.h"

#define TALLY_KEY_ITEMS 2

struct tally {
	/* The caller's. */
	u32 items_size; /* the most that a key's items take */
	u32 series_limit;
	u32 tag_limit;
	bool has_many_cells; /* as hundreds of histograms do */
	/*
	 * Takes the values of one cell. @items has TALLY_KEY_ITEMS, and those that a full table
	 * left out, like those that keys never have, read "(other)".
	 */
	int (*take)(u32 tag, const struct value *items, u8 metric,
		    const struct cell_count *counted);

	/* Private. */
	struct bpf_object *object;
	struct map keys; /* by series id */
	u64 collected_at;
	bool is_draining;
};

u32 tally_key_size(const struct tally *tally);

/* Before the skeleton is loaded. Its scratch room must be at least twice the key's size. */
int tally_prepare(struct tally *tally, struct bpf_object *object);

/* Takes all that was counted until now. Does nothing before tally_prepare(). */
int tally_collect(struct tally *tally);

/* For a source's tick(): collects often enough to keep the kernel's table from filling. */
int tally_tick(struct tally *tally);

void tally_free(struct tally *tally);
