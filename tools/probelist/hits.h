/* SPDX-License-Identifier: MIT */
/* --hits: the producer that counts how often each probe of a listing fires, and then prints it. */
#pragma once

#include "listing.h"

void hit_counts_add(struct session *session, struct listing *listing);
