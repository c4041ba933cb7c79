/* SPDX-License-Identifier: MIT */
/* How a wait appears in a profile. */
#pragma once

#include "cause/waits.h"
#include "profile/profile.h"

/*
 * Adds @wait in microseconds, with its reason as the leaf, and under [idle] if it never ran.
 * Returns as profile_add() does.
 */
bool profile_add_wait(struct profile *profile, const struct wait *wait);
