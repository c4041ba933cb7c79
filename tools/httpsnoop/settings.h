/* SPDX-License-Identifier: MIT */
/* What the user asked httpsnoop for. */
#pragma once

#include "filter.h"

struct settings {
	bool server, client; /* neither means both */
	bool hist, top;
	bool starts, connections, gc;
	bool redact;
	struct filter filter;
	strings_t routes;
	strings_t headers;
	const char *columns;
};

static inline bool settings_want(const struct settings *settings, enum http_role role)
{
	return settings->server == settings->client || settings->server == (role == HTTP_SERVER);
}
