/* SPDX-License-Identifier: MIT */
/* USDT probes, as the stapsdt notes of a file describe them. */
#pragma once

#include "probe/binary.h"
#include "probe/operands.h"

/* Notes past this many in one file are left out, with a warning. libjvm has 531. */
#define USDT_SITES_MAX 65536

/* A site: one place in the code where a probe fires. Inlining can give a probe many. */
struct usdt {
	struct binary *binary;
	size_t index;	/* in @binary->usdts */
	char *provider; /* one allocation, which also holds the next two */
	const char *name;
	const char *arguments;
	char *function; /* see usdt_function() */
	u64 address;
	u64 semaphore; /* or 0 */
};

/* Fills @binary->usdts, in the file's order, the first time that it is called. */
int usdt_load(struct binary *binary);

/* Reads the descriptor of one note. @base is the address of .stapsdt.base, or 0. */
int usdt_parse(const GElf_Ehdr *header, u64 base, const char *note, size_t len, struct usdt *usdt);

bool usdt_is(const struct usdt *usdt, const char *provider, const char *name);

/* The first site of that probe in a file whose notes are loaded, or NULL. */
const struct usdt *usdt_find(const struct binary *binary, const char *provider, const char *name);

/* The function that the site is in, or NULL if no symbol covers it. */
const char *usdt_function(const struct usdt *usdt);

void usdt_operands(const struct usdt *usdt, struct operands *operands);

enum nop_kind {
	NOP_NONE, /* the note is wrong, and a breakpoint there could break the program */
	NOP_PLAIN,
	NOP_THEN_LONG, /* followed by the ten-byte nop that some kernels turn into a call */
};

enum nop_kind usdt_nop(const struct usdt *usdt);
