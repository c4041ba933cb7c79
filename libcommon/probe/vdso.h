/* SPDX-License-Identifier: MIT */
/* The functions of the vDSO, the library that the kernel maps into every process. */
#pragma once

#include "probe/binary.h"

/*
 * Visits each function that our own vDSO exports; all 64-bit processes share that one. Addresses
 * are offsets from the start of the mapping. Stops at the first visit that does not return 0, and
 * returns that. libbcc reads a copy in /tmp, so nothing is visited if /tmp is not writable.
 */
int vdso_symbols_each(symbol_visitor *visit, void *data);

/* Opens a copy of our own vDSO as a file, or returns NULL. The caller frees it. */
struct binary *vdso_open(void);

/*
 * Many kernels compile an exported function as one jump to a function that has no symbol. If
 * @symbol is such, this moves it to that function and returns true.
 */
bool vdso_follow_jump(struct binary *vdso, struct symbol *symbol);
