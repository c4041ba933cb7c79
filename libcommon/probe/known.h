/* SPDX-License-Identifier: MIT */
/* What USDT notes omit about well-known providers, such as their arguments' names and types. */
#pragma once

#include "probe/arg_type.h"
#include "probe/usdt.h"

struct known_probe {
	const char *provider;
	const char *names; /* globs, with spaces between */
	u8 arg_count;	   /* a site with another count is another version, and does not match */
	const struct arg *args; /* ends with an empty one */
};

const struct known_probe *known_probe(const struct usdt *usdt);

/* Whether any known probe has an argument of that name. */
bool known_has_arg(const char *name);

/* Why turning this probe on is dangerous, or NULL. */
const char *known_harm(const struct usdt *usdt);

/* What must be true for this probe to fire at all, or NULL. */
const char *known_condition(const struct usdt *usdt);

/* False if that condition keeps it silent in a program that was started in the usual way. */
bool known_fires_by_default(const struct usdt *usdt);
