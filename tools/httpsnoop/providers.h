/* SPDX-License-Identifier: MIT */
/* The probes with which programs announce their requests, and how to pair them. */
#pragma once

#include "proto/http/exchange.h"
#include "probe/arg.h"

enum http_field {
	FIELD_METHOD,
	FIELD_URL,
	FIELD_STATUS,
	FIELD_ID,
	FIELD_HOST,
	FIELD_PORT,
	FIELD_ROLE,
	FIELD_DURATION,
	FIELD_ROUTE,
	FIELD_PEER,
	FIELD_REQUEST_BYTES,
	FIELD_RESPONSE_BYTES,
	FIELD_COUNT,
};

enum probe_action {
	PROBE_START,
	PROBE_END,
	PROBE_RESET, /* what is still open under this key will never end */
	PROBE_ACTIONS,
};

/* What it means when several requests are open under one key. */
enum pairing {
	PAIR_UNIQUE,   /* it hardly happens, so a missed hit disturbs no other request */
	PAIR_IN_ORDER, /* they end in the order in which they started */
	PAIR_ALONE,    /* nothing tells which of them ends */
	PAIR_OPTIONAL, /* the end says everything, the role included, so it needs no start */
};

struct http_provider {
	const char *name;
	enum role role;
	const char *probes[PROBE_ACTIONS];
	const char *fields[FIELD_COUNT]; /* arguments, by their names in probe/known.c */
	unsigned int key;		 /* a bit for each field that a start and its end share */
	enum pairing pairing;
};

/* The provider that @usdt belongs to, with what it means there, or NULL. */
const struct http_provider *provider_of(const struct usdt *usdt, enum probe_action *action);

/* The argument that holds @field. Returns false if this probe has none. */
bool provider_arg(const struct http_provider *provider, const struct usdt *usdt,
		  enum http_field field, struct arg *arg);
