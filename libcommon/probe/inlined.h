/* SPDX-License-Identifier: MIT */
/* The calls that a compiler has inlined. They do not pass a probe at the function's own address. */
#pragma once

#include "probe/binary.h"

/* More debug information than this would take too long to search. */
#define INLINED_DWARF_MAX (128 << 20)

/*
 * Visits each inlined call that Go's tables or DWARF record, with only the callee's name: its
 * symbol, or where DWARF has none its unqualified name. Returns -E2BIG past INLINED_DWARF_MAX.
 */
int inlined_calls_each(struct binary *binary, symbol_visitor *visit, void *data);
