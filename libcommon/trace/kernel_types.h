/* SPDX-License-Identifier: MIT */
/*
 * For each kernel type that a program names, libbpf searches all of the kernel's 150,000, which
 * takes a millisecond. So it is given an extract to search: a BTF file with only those types.
 */
#pragma once

#include <bpf/libbpf.h>

/* All zeroes is one that is not in use, and which the last two functions leave alone. */
struct kernel_types {
	struct bpf_object_open_opts options;
	char path[32];
	int fd;
};

/* Returns the options with which to open an object. libbpf reads the file when it loads that. */
const struct bpf_object_open_opts *kernel_types_open(struct kernel_types *types);
int kernel_types_fill(struct kernel_types *types, const struct bpf_object *object);
void kernel_types_close(struct kernel_types *types);
