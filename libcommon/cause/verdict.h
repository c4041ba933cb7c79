/* SPDX-License-Identifier: MIT */
/* The report of --why: each key's causes, the worst key first. */
#pragma once

#include "cause/causes.h"
#include "report/series.h"

#define VERDICT_KEYS_MAX 10 /* in text */

/*
 * A key is fast, and nothing is blamed for it, if its median and 99th percentile are under these.
 */
#define FAST_MEDIAN_MS 5
#define FAST_TAIL_MS 20

struct verdict_style {
	const char *noun, *nouns; /* "request", "requests" */
	const struct causes *(*causes_of)(const struct series *series);

	/* Both are optional values of a key's first part. */
	const char *usual; /* a title leaves it out */
	const char *only;  /* text has no other keys */
};

/* Reads the series of latencies in @set, and changes nothing. */
int verdict_print(const struct series_set *set, const struct verdict_style *style,
		  const struct period *period);
