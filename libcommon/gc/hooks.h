/* SPDX-License-Identifier: MIT */
/* What hooks.c, which places a recipe's hooks, and source.c, which runs them, share. */
#pragma once

#include "gc/recipe.h"

/* Why the last runtime that was recognised cannot be traced, or NULL. */
const char *hooks_obstacle(void);

void hook_hit_read(const struct record *record, size_t size, const struct site *site,
		   struct hook_hit *hit);
