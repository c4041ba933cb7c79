/* SPDX-License-Identifier: MIT */
/* The header of a FastCGI record, which both the kernel and user space look for. */
#pragma once

#include "bpf/include/shared.h"

#define FASTCGI_HEADER_SIZE 8
#define FASTCGI_VERSION 1

enum fastcgi_type {
	FASTCGI_BEGIN_REQUEST = 1,
	FASTCGI_ABORT_REQUEST,
	FASTCGI_END_REQUEST,
	FASTCGI_PARAMS,
	FASTCGI_STDIN,
	FASTCGI_STDOUT,
	FASTCGI_STDERR,
	FASTCGI_DATA,
	FASTCGI_GET_VALUES,
	FASTCGI_GET_VALUES_RESULT,
	FASTCGI_UNKNOWN_TYPE,
};

struct fastcgi_header {
	__u16 id; /* of its request; 0 for a record about the connection */
	__u16 len;
	__u8 padding;
	__u8 type; /* 0 if these bytes are no header */
};

static inline struct fastcgi_header fastcgi_header_at(const __u8 *bytes)
{
	return (struct fastcgi_header){ .id = bytes[2] << 8 | bytes[3],
					.len = bytes[4] << 8 | bytes[5],
					.padding = bytes[6],
					.type = bytes[0] == FASTCGI_VERSION ? bytes[1] : 0 };
}

/*
 * Whether a web server's turn can begin with this header. PHP reads the empty record that ends a
 * request without a body only after it has answered, so that record precedes the next request.
 */
static inline bool fastcgi_begins_requests(const __u8 *bytes)
{
	struct fastcgi_header header = fastcgi_header_at(bytes);

	if (bytes[7] || header.padding >= 8)
		return false;
	if (header.type == FASTCGI_GET_VALUES)
		return !header.id && header.len;
	return header.id && ((header.type == FASTCGI_BEGIN_REQUEST && header.len == 8) ||
			     (header.type == FASTCGI_STDIN && !header.len));
}
