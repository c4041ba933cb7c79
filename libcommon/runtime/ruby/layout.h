/* SPDX-License-Identifier: MIT */
/* What the frame reader needs to know about a file that holds CRuby. */
#pragma once

#include "bpf/runtime/ruby_layout.h"
#include "probe/binary.h"

/* Addresses are those of the link. */
struct ruby_file {
	struct ruby_layout layout;
	u64 exec_start, exec_end; /* vm_exec(), through which C code calls Ruby code */
	u64 symbol_table;	  /* 0 until it has been found in a process */
};

/* The offsets of a release, or NULL if it is unknown. */
const struct ruby_offsets *ruby_offsets_of(u32 major, u32 minor);

/* NULL unless @binary holds a Ruby whose frames can be read. Warns once of any other Ruby. */
struct ruby_file *ruby_file_of(struct binary *binary);
