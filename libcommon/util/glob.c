// SPDX-License-Identifier: MIT
/* Matches a glob without recursion: on a mismatch, the latest * takes one more byte. */
#include "util/glob.h"

bool glob_matches_bytes(const char *glob, const char *text, size_t len)
{
	const char *after_star = NULL;
	size_t at = 0, star_end = 0;

	while (at < len) {
		if (*glob == '*') {
			after_star = ++glob;
			star_end = at;
		} else if (*glob && (*glob == '?' || *glob == text[at])) {
			glob++;
			at++;
		} else if (after_star) {
			glob = after_star;
			at = ++star_end;
		} else {
			return false;
		}
	}
	return !glob[strspn(glob, "*")];
}
