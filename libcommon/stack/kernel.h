/* SPDX-License-Identifier: MIT */
#pragma once

#include "stack/frame.h"

/* Reads /proc/kallsyms at its first call. */
const struct frame *kernel_frame(u64 address);
void kernel_names_free(void);
