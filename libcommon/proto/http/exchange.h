/* SPDX-License-Identifier: MIT */
/* A request with its response: what is made of HTTP, whether seen in bytes or at probes. */
#pragma once

#include "net/channel.h"
#include "report/operation.h"
#include "util/slice.h"
#include "util/vec.h"

#define HTTP_METHOD_MAX 23
#define HTTP_URL_MAX 2048
#define HTTP_VALUE_MAX 1024 /* of a named header, with its repeats */

enum http_side {
	HTTP_REQUEST,
	HTTP_RESPONSE
};

struct http_header {
	struct buf value;
	bool present;
	bool cut;
};

/* A time, size or status of 0, a NULL string and an empty method or URL are unknown. */
struct exchange {
	struct operation operation;    /* its origin is the thread that handled the request line */
	const struct channel *channel; /* parsers leave it NULL, for their listener to set */
	struct exchange *next;	       /* for its owner's queue */
	void *note;		       /* for its listener */
	struct buf url;
	struct buf route; /* the template that the program itself says matched */
	const char *protocol;
	u64 first_byte;
	u64 bytes[2];			  /* by side, heads and framing included */
	struct http_header (*headers)[2]; /* by place among the wanted names, then by side */
	unsigned int header_count;
	unsigned int status;
	unsigned int grpc_status; /* if @has_grpc_status */
	enum role role;
	char method[HTTP_METHOD_MAX + 1];
	bool has_grpc_status;
	bool method_cut;
	bool url_cut;
	bool owns_channel;
	bool is_credible;	/* it is a request, and not part of a body that looks like one */
	bool may_miss_response; /* its listener says so; only a response then makes it credible */
	bool joined_late;	/* we missed some of what its connection carried before it */
};

extern const struct operation_type exchange_type;

/* Keeps what fits and marks what does not. Returns NULL when memory runs out. */
struct exchange *exchange_new(enum role role, struct slice method, struct slice url);

static inline void exchange_free(struct exchange *exchange)
{
	operation_free((struct operation *)exchange);
}

/* For an exchange that was made with an empty method and URL. */
void exchange_set_request(struct exchange *exchange, struct slice method, struct slice url);

/* Gives it a copy of @channel. Returns false if memory runs out. */
bool exchange_keep_channel(struct exchange *exchange, const struct channel *channel);

/* Makes everything about the response unknown. */
void exchange_forget_response(struct exchange *exchange);

/*
 * Keeps the header if @name is among @wanted, which must be the same on every call. A second
 * value goes after the first, with @joint between them.
 */
void exchange_add_header(struct exchange *exchange, const strings_t *wanted, enum http_side side,
			 struct slice name, struct slice value, const char *joint);

/* The header with that place among the wanted names, or NULL if the message had none. */
const struct http_header *exchange_header(const struct exchange *exchange, size_t index,
					  enum http_side side);
