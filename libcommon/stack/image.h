/* SPDX-License-Identifier: MIT */
/* What stacks need of a mapped file: functions' names and unwinding tables, read on first use. */
#pragma once

#include <elfutils/libdw.h>

#include "stack/frame.h"
#include "stack/table.h"
#include "stack/v8.h"
#include "trace/module.h"

struct image {
	struct module *module;
	struct binary *binary;
	unsigned int users;

	/* Private. */
	struct table functions;
	Elf *elf;
	Dwarf_CFI *cfi;
	struct v8_layout *v8;
	bool has_functions, has_cfi, has_v8;
};

/* NULL if the file is not ELF, or cannot be had. Each process that maps it shares the one image. */
struct image *image_of(const struct mapping *mapping);
void image_put(struct image *image);

/* The link-time address of a place in the file's code, or 0. */
u64 image_address(const struct image *image, u64 offset);

/* Where the function around @address begins, or 0; and its frame, or that of the file. */
u64 image_function(struct image *image, u64 address);
const struct frame *image_frame(struct image *image, u64 address);

/* The rules of .eh_frame for @address, or NULL. The caller frees them. */
Dwarf_Frame *image_rules(struct image *image, u64 address);

/* NULL unless the file has V8 in it. */
const struct v8_layout *image_v8(struct image *image);
