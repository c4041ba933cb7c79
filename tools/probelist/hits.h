/* SPDX-License-Identifier: MIT */
/* --hits: the source that counts how often each probe of a listing fires. */
#pragma once

#include "listing.h"
#include "trace/source.h"

struct source *hits_source(struct listing *counted);
