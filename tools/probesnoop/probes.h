/* SPDX-License-Identifier: MIT */
/* Choosing sites, and what to fetch at each. A site's tag is the number of its probe. */
#pragma once

#include "probe/arg.h"
#include "trace/module.h"

struct probe {
	const char *label; /* provider:name */
	char *provider;
	const char *name;
};

int probes_pick(struct module *module, struct binary *binary, struct source *source);
int probes_check_found(void);
const struct probe *probe_of_tag(u32 tag);

/* The arguments that are printed for a site, if they have names; it ends with one that has none. */
static inline const struct arg *site_named_args(const struct site *site)
{
	return site->data;
}

void probes_free(void);
