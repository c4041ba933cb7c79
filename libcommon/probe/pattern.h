/* SPDX-License-Identifier: MIT */
/* Patterns that choose probes, in the spellings of DTrace, BCC and bpftrace. */
#pragma once

#include "probe/usdt.h"
#include "util/nearest.h"

struct pattern {
	const char *text; /* as typed */
	char *storage;
	/* Globs; NULL matches anything. */
	const char *provider;
	const char *module;
	const char *function;
	const char *name;
	bool provider_or_module; /* @provider may name either */
	const char *file;	 /* the path or command in a bpftrace probe */
	char *real_file;	 /* that path without symbolic links, as a process maps it */

	size_t matches;		/* how many sites patterns_match() found for it */
	struct nearest nearest; /* the closest names among the sites that did not match */
};

typedef VEC(struct pattern) patterns_t;

int pattern_parse(const char *text, struct pattern *pattern);
void pattern_free(struct pattern *pattern);

bool pattern_matches(const struct pattern *pattern, const struct usdt *usdt);

/* Whether it spells out the probe's name, rather than taking it by a wildcard. */
bool pattern_is_literal(const struct pattern *pattern);

int patterns_parse(const strings_t *texts, patterns_t *patterns);
void patterns_free(patterns_t *patterns);

/*
 * Returns a pattern that matches, by preference a literal one, or NULL. It also counts matches and
 * collects near misses, for patterns_check().
 */
const struct pattern *patterns_match(patterns_t *patterns, const struct usdt *usdt);

/* The same for a probe that will be enabled: wildcards skip a dangerous one, with a warning. */
bool patterns_choose(patterns_t *patterns, const struct usdt *usdt);

/* Fails, with the nearest names, if any pattern has matched nothing. */
int patterns_check(const patterns_t *patterns);
