/* SPDX-License-Identifier: MIT */
/* Where a file calls an imported function, so that only this file's calls need be probed. */
#pragma once

#include "probe/binary.h"

typedef VEC(u64) addresses_t;

/* Appends the address of each call to @name whose first argument is the constant @argument. */
int import_calls_find(struct binary *binary, const char *name, u8 argument, addresses_t *calls);
