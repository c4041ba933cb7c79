/* SPDX-License-Identifier: MIT */
/* The symbols that a file defines, from whichever tables it or its separate debug file has. */
#pragma once

#include "probe/binary.h"

struct symbol {
	const char *name; /* valid during the visit only */
	u64 address;
	u64 size;
	bool is_function;
};

/* Stops at the first visit that does not return 0, and returns that. A symbol may come twice. */
int symbols_each(struct binary *binary, int (*visit)(const struct symbol *symbol, void *data),
		 void *data);

/* The same at half the speed, without loading ELF's tables. Names over 64 KB are left out. */
int symbols_each_frugally(struct binary *binary,
			  int (*visit)(const struct symbol *symbol, void *data), void *data);

#define STRETCH_BYTES 2048
#define STRETCHES 16384

/* Rules symbols out before their names are read: most by address alone, the rest by @wants. */
struct symbol_filter {
	bool is_near[STRETCHES]; /* by stretch_of() */
	bool (*wants)(const struct symbol *symbol, void *data);
};

static inline size_t stretch_of(u64 address)
{
	return address / STRETCH_BYTES % STRETCHES;
}

/* The same, and far quicker if few pass @filter. It may still visit some that do not. */
int symbols_each_wanted(struct binary *binary, const struct symbol_filter *filter,
			int (*visit)(const struct symbol *symbol, void *data), void *data);

/* The same as symbols_each(), but passes over .dynsym where a fuller table has it all again. */
int symbols_each_once(struct binary *binary, int (*visit)(const struct symbol *symbol, void *data),
		      void *data);

/* The same as symbols_each(), but quickly passes over a table in which no name has @word. */
int symbols_mentioning(struct binary *binary, const char *word,
		       int (*visit)(const struct symbol *symbol, void *data), void *data);

struct wanted_function {
	const char *name; /* a * at its end matches the rest of a mangled name */
	u64 address;	  /* 0 if it was not found */
	u64 size;
};

/* Looks for all of @wanted in one pass, leaving out .cold parts. Returns how many it found. */
size_t functions_find(struct binary *binary, struct wanted_function *wanted, size_t count);

/* The separate debug file by build ID or debug link, or NULL. The caller frees it. */
struct binary *binary_debug_file(struct binary *binary);

/* Whether it is a Node-API addon. The SDK's stands in for the probes that Node once had. */
bool is_node_addon(struct binary *binary);
