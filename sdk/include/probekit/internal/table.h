/* SPDX-License-Identifier: MIT-0 */
/*
 * The layout of direct mode's table, which the SDK writes and spanlat reads. This is version 1 of
 * an ABI, as the probe name direct__v1 says. The Rust crate's table.rs is tested against this file.
 *
 * The table holds a histogram of durations, called a block, for each pair of a span name and a
 * CPU. It is shared memory, so that spanlat can still read it after the process has exited. Only
 * the pages that are written take memory.
 */
#ifndef PROBEKIT_INTERNAL_TABLE_H
#define PROBEKIT_INTERNAL_TABLE_H

#include <stdint.h>

#define PK_I_NAME_MAX 128
#define PK_I_NAMES 256
#define PK_I_CPUS 64
#define PK_I_BLOCKS 2048
#define PK_I_OCTAVES 36 /* an octave is a power of two of nanoseconds; these reach 73 minutes */
#define PK_I_CELLS 128	/* in each octave */

#define PK_I_SIGNATURE 0x706b7431

/* The states of a slot for a name. */
#define PK_I_FREE 0
#define PK_I_BEING_WRITTEN 1
#define PK_I_WRITTEN 2

struct pk_i_name {
	uint32_t state;
	uint32_t length; /* PK_I_NAME_MAX + 1 if the name was truncated */
	char text[PK_I_NAME_MAX];
	uint32_t blocks[PK_I_CPUS]; /* for each CPU, the index of its block plus 1, or 0 */
};

struct pk_i_block {
	uint64_t octaves; /* bit N is set once a cell of octave N is in use */
	uint64_t sum;	  /* of all durations, in nanoseconds */
	uint64_t unused[6];
	uint64_t cells[PK_I_OCTAVES * PK_I_CELLS];
};

struct pk_i_table {
	uint64_t created_at; /* CLOCK_MONOTONIC, in nanoseconds */
	uint64_t dropped;    /* spans that were too long, or found no free name or block */
	uint64_t blocks_taken;
	uint64_t signature; /* PK_I_SIGNATURE, once other files of the process may use the table */
	uint64_t unused[4];
	struct pk_i_name names[PK_I_NAMES];
	struct pk_i_block blocks[PK_I_BLOCKS];
};

/* Direct mode's semaphore. A tracer finds the table through the pointer that follows it. */
struct pk_i_anchor {
	volatile uint16_t semaphore;
	uint16_t has_failed; /* the table could not be mapped */
	struct pk_i_table *table;
};

#endif
