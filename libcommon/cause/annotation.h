/* SPDX-License-Identifier: MIT */
/* What --why adds to the row of one operation, and to its slice of a --timeline file. */
#pragma once

#include "cause/whereabouts.h"

/*
 * Both return what row_event() takes as a stack, valid until the next call of either. They go on
 * from @stack, which is that of --stack or absent.
 */
struct value annotate_ended(const struct operation *operation, struct value stack);
struct value annotate_open(const struct whereabouts *where, struct value stack);

/* Nests the operation's parts under the slice that perfetto_add() has just made of it. */
void annotate_slice(const struct operation *operation);
