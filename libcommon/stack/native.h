/* SPDX-License-Identifier: MIT */
/*
 * The function names, source lines and call frame information of an ELF file. Each is read on first
 * use and kept with the file. Addresses are those of the link.
 */
#pragma once

#include <elfutils/libdw.h>

#include "probe/gocode.h"
#include "stack/frame.h"

#define X86_CALL 0xe8

/* The address of the code at @offset in the file, or 0. */
u64 native_address(const struct binary *binary, u64 offset);

/* The symbol of the function around @address, or NULL. @start, if not NULL, gets its address. */
const char *native_function(struct binary *binary, u64 address, u64 *start);

/* What an address would be as a return address. Other machines than x86-64 have only the first. */
enum return_kind {
	RETURN_FROM_CALL,
	RETURN_TO_ENTRY,    /* to the first code of a program or thread, which has no caller */
	RETURN_FROM_SIGNAL, /* to the code that calls sigreturn() */
	RETURN_WITHOUT_CALL,
};

enum return_kind native_return_kind(const struct binary *binary, u64 address);

/* What a file says of one byte of its code. */
struct native_code {
	enum return_kind next; /* of the address just past this one */
	bool is_in_sigreturn;  /* at one of the two instructions that call it, or right after */
	struct go_frame go;
	const struct frame *frame; /* the function; without a symbol, named after the file */
	size_t inlined_count;
	const struct frame *inlined[]; /* the functions inlined there, innermost first */
};

/* Never NULL. Results are cached, and the last thousand for each file stay valid. */
const struct native_code *native_code(struct frames *frames, struct binary *binary, u64 address);

/* From now on, native_code() leaves the file's DWARF unread. */
void native_ignore_dwarf(struct binary *binary);

/* The rules of .eh_frame or .debug_frame for @address, or NULL. The caller frees them. */
Dwarf_Frame *native_cfi(struct binary *binary, u64 address);
