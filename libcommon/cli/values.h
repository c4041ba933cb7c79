/* SPDX-License-Identifier: MIT */
/* Strict readers of what users type. Each takes the whole text or fails with EUSAGE. */
#pragma once

#include "util/vec.h"

int parse_uint(const char *text, u64 *value);

/* Bytes, with an optional K, M or G as a power of 1024. */
int parse_size(const char *text, u64 *bytes);

/* 1.5s, 500ms, 250us, 100ns, 2m, 1h. A bare number is seconds, unless @unit_required and not 0. */
int parse_time(const char *text, bool unit_required, u64 *ns);

/* Appends PIDs separated by commas or white space. */
int parse_pids(const char *text, pids_t *pids);

bool is_all_digits(const char *text);
