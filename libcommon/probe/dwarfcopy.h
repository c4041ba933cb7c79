/* SPDX-License-Identifier: MIT */
/*
 * Gives libdw some of a file's DWARF sections without keeping them in memory. libdw would load and
 * inflate every section, and an untrusted file cannot be mapped, because it may change or shrink.
 * So the sections are inflated into an unnamed temporary file, and that is mapped.
 */
#pragma once

#include <elfutils/libdw.h>

#include "probe/binary.h"

/* Of inflated bytes. DWARF past these is left out, with a warning. */
#define DWARF_COPY_MAX (512 << 20)
#define ALL_DWARF_COPIES_MAX (1 << 30)

/* All zeroes is an empty one. */
struct dwarf_copy {
	char *bytes;
	size_t size;
	Elf *elf;
	Dwarf *dwarf;
};

/*
 * Copies the sections in @names, a list that ends with NULL. Returns false, and leaves @copy empty,
 * if the file lacks the first of them or cannot be copied.
 */
bool dwarf_copy_open(struct dwarf_copy *copy, struct binary *file, const char *const *names);

/* Takes the pages that were read out of our resident set. Pointers into them stay valid. */
void dwarf_copy_page_out(const struct dwarf_copy *copy);

void dwarf_copy_close(struct dwarf_copy *copy);
