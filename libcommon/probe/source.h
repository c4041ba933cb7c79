/* SPDX-License-Identifier: MIT */
/* Where in the source an instruction comes from, according to DWARF or to Go's function table. */
#pragma once

#include "probe/binary.h"

#define INLINE_DEPTH_MAX 64

struct source_place {
	const char *function; /* perhaps mangled; NULL if unknown */
	const char *file;     /* empty if unknown */
	u32 line;	      /* 0 if unknown */
};

/*
 * Called for each function that was inlined at an address, innermost first, and last for the
 * function that holds the code. The texts are valid during the call only.
 */
typedef void place_visitor(const struct source_place *place, bool is_inlined, void *data);

/*
 * Visits the places of @address, or none if the DWARF of the file and of its debug file has none.
 * The last has no function, since the symbols name it.
 */
void dwarf_places_each(struct binary *binary, u64 address, place_visitor *visit, void *data);
