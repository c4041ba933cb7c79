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
