/* SPDX-License-Identifier: MIT */
/* What the user asked httpsnoop for. */
#pragma once

#include "filter.h"
#include "traffic/traffic.h"

struct settings {
	struct traffic_settings traffic;
	bool starts, connections;
	bool redact, reveal;
	struct filter filter;
	strings_t routes;
	strings_t headers;
};

static inline bool settings_want(const struct settings *settings, enum role role)
{
	return roles_include(settings->traffic.roles, role);
}
