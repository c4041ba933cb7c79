/* SPDX-License-Identifier: MIT */
/*
 * The symbols that a file defines. They come from .dynsym, and then from .symtab. A file without
 * .symtab has Go's function table and its separate debug file or .gnu_debugdata read instead.
 */
#pragma once

#include "probe/binary.h"

/*
 * Stops at the first visit that does not return 0, and returns that. A symbol may come twice.
 * Calls binary_forget(), so sections that were read before are no longer valid.
 */
int symbols_each(struct binary *binary, symbol_visitor *visit, void *data);

/* Like symbols_each(), but skips .dynsym if there is a .symtab, which normally repeats it. */
int symbols_each_once(struct binary *binary, symbol_visitor *visit, void *data);

/* Like symbols_each(), but skips any ELF table in which no name contains @word. */
int symbols_mentioning(struct binary *binary, const char *word, symbol_visitor *visit, void *data);

struct wanted_function {
	const char *name; /* a * at its end matches the rest of a mangled name */
	u64 address;	  /* 0 if it was not found */
	u64 size;
};

/* Looks for all of @wanted in one pass, leaving out .cold parts. Returns how many it found. */
size_t functions_find(struct binary *binary, struct wanted_function *wanted, size_t count);

/* Whether the file is a Node-API addon, such as the SDK's, which provides Node's former probes. */
bool is_node_addon(struct binary *binary);
