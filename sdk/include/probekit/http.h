/* SPDX-License-Identifier: MIT-0 */
/*
 * HTTP requests, for httpsnoop. It can read most servers' sockets without these; with them it also
 * gets the route's template, and sees through any TLS library.
 *
 *	struct pk_http http = pk_http_begin(PK_HTTP_SERVER, &request);
 *	...
 *	pk_http_end(&http, &request, &response);
 *
 * Strings need not be NUL-terminated. Leave unknown fields NULL or 0.
 */
#ifndef PROBEKIT_HTTP_H
#define PROBEKIT_HTTP_H

#include "internal/timing.h"

#define PK_I_REQUESTS PK_I_SEMAPHORE(probekit, http)

enum pk_http_role {
	PK_HTTP_SERVER,
	PK_HTTP_CLIENT
};

struct pk_http_request {
	const char *method;
	size_t method_length;
	const char *url; /* the path and the query */
	size_t url_length;
	const char *peer; /* as in 192.0.2.1:8080 */
	size_t peer_length;
	uint64_t bytes;
};

struct pk_http_response {
	unsigned int status; /* 0 if the request was aborted */
	const char *route;   /* the template that matched, as in /users/:id */
	size_t route_length;
	uint64_t bytes;
};

/* A request in progress. It may be copied and stored, but end only one copy. */
struct pk_http {
	uint64_t start; /* 0 if it is not traced */
	uint64_t id;
	uint64_t role;
};

/* What the last argument of http__end points to. Fields are only ever added, at the end. */
struct pk_http_details {
	uint64_t size; /* of this struct */
	const char *route;
	uint64_t route_length;
	const char *peer;
	uint64_t peer_length;
	uint64_t request_bytes;
	uint64_t response_bytes;
};

PK_I_TRACED void pk_i_http_begin(struct pk_http *http, const struct pk_http_request *request)
{
	http->id = pk_i_next_id();
	PK_I_FIRE(PK_I_REQUESTS, probekit, http__begin, http->id, http->role, request->method,
		  request->method_length, request->url, request->url_length);
	http->start = pk_i_now();
}

PK_I_TRACED void pk_i_http_end(struct pk_http *http, const struct pk_http_request *request,
			       const struct pk_http_response *response)
{
	uint64_t duration = pk_i_now() - http->start, status = response->status;
	const struct pk_http_details details = {
		sizeof(details),      response->route, response->route_length, request->peer,
		request->peer_length, request->bytes,  response->bytes,
	};

	http->start = 0;
	PK_I_FIRE(PK_I_REQUESTS, probekit, http__end, http->id, http->role, request->method,
		  request->method_length, request->url, request->url_length, duration, status,
		  &details);
}

static inline struct pk_http pk_http_begin(enum pk_http_role role,
					   const struct pk_http_request *request)
{
	struct pk_http http = { 0, 0, PK_I_CAST(uint64_t, role) };

	if (PK_I_IS_RAISED(PK_I_REQUESTS))
		pk_i_http_begin(&http, request);
	return http;
}

/* Does nothing to a request that has ended already. */
static inline void pk_http_end(struct pk_http *http, const struct pk_http_request *request,
			       const struct pk_http_response *response)
{
	if (PK_I_ACTIVE && http->start)
		pk_i_http_end(http, request, response);
}

/* Nonzero while requests are traced. While it is 0, callers can skip filling in the structs. */
static inline const volatile uint16_t *pk_http_semaphore(void)
{
	return PK_I_SEMAPHORE_AT(PK_I_REQUESTS);
}

#endif
