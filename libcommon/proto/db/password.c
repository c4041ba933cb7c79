// SPDX-License-Identifier: MIT
/* Passwords are found by the keywords that precede them. */
#include "proto/db/password.h"

#include <ctype.h>

static bool has_prefix(struct slice text, size_t at, const char *prefix)
{
	size_t len = strlen(prefix);

	return text.len - at >= len && strncasecmp(text.data + at, prefix, len) == 0;
}

/*
 * Looks inside strings too, for dynamic SQL and connection strings. With @is_wary the keyword alone
 * is enough.
 */
static bool has_password(struct slice text, bool is_wary)
{
	static const struct {
		const char *keyword;
		const char *then[18]; /* after any white space, of which a leading ' ' needs some */
	} signs[] = {
		{ "password",
		  { "?", "=", "<>", "!=", ":", "(", " '", " \"", " \\", " $", " e'", " u&", " for ",
		    " like", " in ", " in(" } },
		{ "crypt(", { "" } },
		{ "identified", { " by", " with", " via" } },
		{ "postgres://", { "" } },
		{ "postgresql://", { "" } },
		{ "mysql://", { "" } },
	};

	for (size_t at = 0; at < text.len; at++) {
		array_for_each(sign, signs) {
			size_t end, next;

			if ((text.data[at] | 0x20) != sign->keyword[0] ||
			    !has_prefix(text, at, sign->keyword))
				continue;
			end = at + strlen(sign->keyword);
			/* The end of a quoted name. */
			end += has_prefix(text, end, "\"") || has_prefix(text, end, "`");
			next = end;
			while (next < text.len && isspace((u8)text.data[next]))
				next++;
			for (const char *const *then = sign->then; *then; then++) {
				if (is_wary ||
				    has_prefix(text, next, *then + (**then == ' ' && next > end)))
					return true;
			}
		}
	}
	return false;
}

/* Its values are far from the names of their columns. */
static bool is_insertion(struct slice text)
{
	for (size_t at = 0; at < text.len; at++) {
		if (has_prefix(text, at, "insert ") || has_prefix(text, at, "replace "))
			return true;
	}
	return false;
}

bool sql_has_password(struct slice normalised, struct slice verbatim, bool is_cut)
{
	return has_password(normalised, is_insertion(normalised)) || has_password(verbatim, is_cut);
}
