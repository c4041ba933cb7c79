/* SPDX-License-Identifier: MIT */
/*
 * A *tally* is a set of histograms that a BPF program counts into (bpf/include/tally.bpf.h). This
 * stage empties it regularly, and before each report, into the next stage.
 */
#pragma once

#include "bpf/include/tally.h"
#include "trace/consumer.h"

#define TALLY_KEY_ITEMS 2

struct tally_settings {
	u32 items_size;	  /* the most bytes that a key's items take */
	u32 series_limit; /* keys in a report. The kernel's table takes at least twice as many */
	u32 tag_limit;
	bool has_many_cells; /* set it if hundreds of histograms are likely */

	/* The names of maps in which programs keep series ids, or NULL. */
	const char
		*holder; /* a hash; an id, at @holder_offset in a value, stays valid while there */
	size_t holder_offset;
	const char *cache; /* an array of values that begin with an id; zeroed when keys retire */

	/*
	 * Takes the values of one cell. The cells of a key come together, by metric. @items has
	 * TALLY_KEY_ITEMS values. Those that the key lacks, as when the kernel's table was full,
	 * read "(other)".
	 */
	int (*take)(void *context, u32 tag, const struct value *items, u8 metric,
		    const struct cell_count *counted);
	void *context;
};

struct tally *tally_new(struct session *session, const struct tally_settings *settings);

/* The program's scratch room must be at least twice this. */
u32 tally_key_size(const struct tally *tally);

/* For the prepare() of the producer whose program counts. */
int tally_prepare(struct tally *tally, struct bpf_object *object);
