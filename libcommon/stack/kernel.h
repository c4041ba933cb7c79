/* SPDX-License-Identifier: MIT */
/* Names for the code that the kernel provides: its own functions, and those of the vDSO. */
#pragma once

#include <elfutils/libdw.h>

#include "util/attachment.h"

/* The function at @address, or "[kernel]". It is kept in @cache, until the next call. */
const char *kernel_name(struct attachments *cache, u64 address);

/* The same for a vDSO that is mapped at @start. An address that no symbol covers is "[vdso]". */
const char *vdso_name(struct attachments *cache, u64 start, u64 address);

/* As native_cfi(), for that vDSO. */
Dwarf_Frame *vdso_cfi(struct attachments *cache, u64 start, u64 address);
