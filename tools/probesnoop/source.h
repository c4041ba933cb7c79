/* SPDX-License-Identifier: MIT */
/* The source of hits: the user-space half of bpf/probesnoop/probesnoop.bpf.c. */
#pragma once

#include "trace/source.h"

extern struct source hit_source;
