/* SPDX-License-Identifier: MIT */
/*
 * The function names and the call frame information of an ELF file. Each is read on first use and
 * kept with the file. Addresses are those of the link.
 */
#pragma once

#include <elfutils/libdw.h>

#include "probe/binary.h"
#include "stack/frame.h"

/* The address of the code at @offset in the file, or 0. */
u64 native_address(const struct binary *binary, u64 offset);

/* The symbol of the function around @address, or NULL. @start, if not NULL, gets its address. */
const char *native_function(struct binary *binary, u64 address, u64 *start);

/* That function's frame; without one, a frame that is named after the file. */
const struct frame *native_name(struct frames *frames, struct binary *binary, u64 address);

/* The rules of .eh_frame for @address, or NULL. The caller frees them. */
Dwarf_Frame *native_cfi(struct binary *binary, u64 address);
