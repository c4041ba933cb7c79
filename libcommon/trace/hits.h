/* SPDX-License-Identifier: MIT */
/* The programs for a producer that only wants each hit of its sites, as a struct hit. */
#pragma once

#define HITS_PROGRAM "forward_hit"

/* For such a producer's open(). */
void *hits_open(void *context);
