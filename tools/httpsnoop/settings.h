/* SPDX-License-Identifier: MIT */
/* What the user asked httpsnoop for. */
#pragma once

#include "filter.h"
#include "report/output.h"
#include "util/clock.h"

/* The age from which an open request is worth pointing out. */
#define OVERDUE NS_PER_SEC

struct settings {
	bool server, client; /* neither means both */
	bool hist, top;
	bool starts, connections, gc;
	bool redact, reveal;
	struct filter filter;
	strings_t routes;
	strings_t headers;
	const char *columns;
};

/* Whether any events are printed one by one. */
static inline bool settings_print_rows(const struct settings *settings)
{
	return !(settings->hist || settings->top || output.metrics) || settings->starts ||
	       settings->connections || output.slower != SLOWER_UNSET;
}

static inline bool settings_want(const struct settings *settings, enum role role)
{
	return settings->server == settings->client || settings->server == (role == ROLE_SERVER);
}
