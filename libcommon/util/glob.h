/* SPDX-License-Identifier: MIT */
/* Globs with * and ? only, so that the brackets of a function's name or a URL mean themselves. */
#pragma once

#include "util/base.h"

bool glob_matches_bytes(const char *glob, const char *text, size_t len);

static inline bool glob_matches(const char *glob, const char *text)
{
	return glob_matches_bytes(glob, text, strlen(text));
}

static inline bool is_glob(const char *text)
{
	return strpbrk(text, "*?");
}
