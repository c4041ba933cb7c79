// SPDX-License-Identifier: MIT
/* The table of known HTTP providers. */
#include "providers.h"

#include <stdio.h>

#define KEY(field) (1U << FIELD_##field)

static const struct http_provider providers[] = {
	{
		.name = "probekit",
		.probes = { "http__begin", "http__end" },
		.fields = { "method", "url", "status", "id", [FIELD_ROLE] = "role", "duration_ns",
			    "route", "peer", "request_bytes", "response_bytes" },
		.key = KEY(ID) | KEY(ROLE),
		.pairing = PAIR_OPTIONAL,
	},
	{
		.name = "tide",
		.role = ROLE_SERVER,
		.probes = { "startroute", "endroute" },
		.fields = { "method", "path", "status", "id" },
		/* Each instance of the middleware counts from 1, so the id alone may repeat. */
		.key = KEY(ID) | KEY(METHOD) | KEY(URL),
		.pairing = PAIR_UNIQUE,
	},
	{
		.name = "node",
		.role = ROLE_SERVER,
		.probes = { "http__server__request", "http__server__response",
			    "net__server__connection" },
		.fields = { "method", "url", NULL, "fd", "remote", "port" },
		.key = KEY(ID) | KEY(HOST) | KEY(PORT),
		.pairing = PAIR_IN_ORDER,
	},
	{
		/* Its two probes disagree about the host, and as a rule give 0 for the rest. */
		.name = "node",
		.role = ROLE_CLIENT,
		.probes = { "http__client__request", "http__client__response" },
		.fields = { "method", "url", NULL, "fd", "remote", "port" },
		.key = KEY(ID),
		.pairing = PAIR_ALONE,
	},
};

bool provider_arg(const struct http_provider *provider, const struct usdt *usdt,
		  enum http_field field, struct arg *arg)
{
	*arg = (struct arg){ .index = ARG_BY_NAME };
	if (!provider->fields[field])
		return false;
	snprintf(arg->name, sizeof(arg->name), "%s", provider->fields[field]);
	return arg_resolve(arg, usdt);
}

/* Other versions of a provider have probes of the same name with other arguments. */
static bool has_key(const struct http_provider *provider, const struct usdt *usdt)
{
	struct arg arg;

	for (enum http_field field = 0; field < FIELD_COUNT; field++) {
		if (provider->key & 1U << field && !provider_arg(provider, usdt, field, &arg))
			return false;
	}
	return true;
}

const struct http_provider *provider_of(const struct usdt *usdt, enum probe_action *action)
{
	array_for_each(provider, providers) {
		for (*action = 0; *action < PROBE_ACTIONS; ++*action) {
			const char *probe = provider->probes[*action];

			if (probe && usdt_is(usdt, provider->name, probe) &&
			    has_key(provider, usdt))
				return provider;
		}
	}
	return NULL;
}
