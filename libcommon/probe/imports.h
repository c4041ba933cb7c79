/* SPDX-License-Identifier: MIT */
/* The places at which a file calls a function of another, for probing one caller and not all. */
#pragma once

#include "probe/binary.h"

typedef VEC(u64) addresses_t;

/* Appends the address of each call to @name that has the small constant @argument first. */
int import_calls_find(struct binary *binary, const char *name, u8 argument, addresses_t *calls);
