/* SPDX-License-Identifier: MIT */
/* How a PostgreSQL client's bytes begin, which both the kernel and user space look for. */
#pragma once

#include "bpf/include/shared.h"

#define PG_HEADER_SIZE 5	 /* a type, and a length that counts itself but not the type */
#define PG_STARTUP_HEADER_SIZE 8 /* a length and a code: the first message has no type */
#define PG_STARTUP_MAX 10000

/* Any other code is the version of the protocol that a StartupMessage asks for. */
enum pg_startup_code {
	PG_CANCEL_REQUEST = 80877102,
	PG_SSL_REQUEST,
	PG_GSS_REQUEST,
};

static inline __u32 pg_u32_at(const __u8 *bytes)
{
	return (__u32)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

static inline bool pg_is_startup_header(const __u8 *bytes)
{
	__u32 len = pg_u32_at(bytes), code = pg_u32_at(bytes + 4);

	if (code == PG_SSL_REQUEST || code == PG_GSS_REQUEST)
		return len == PG_STARTUP_HEADER_SIZE;
	return (code == PG_CANCEL_REQUEST || code >> 16 == 3) && len > PG_STARTUP_HEADER_SIZE &&
	       len <= PG_STARTUP_MAX;
}

/* Whether @len bytes may begin a connection, or a Query, Parse, Bind or Close under 16 MB. */
static inline bool postgres_begins(const __u8 *bytes, __u32 len)
{
	if (len <= PG_HEADER_SIZE)
		return false;
	if (!bytes[0])
		return len >= PG_STARTUP_HEADER_SIZE && pg_is_startup_header(bytes);
	return (bytes[0] == 'Q' || bytes[0] == 'P' || bytes[0] == 'B' || bytes[0] == 'C') &&
	       !bytes[1] && pg_u32_at(bytes + 1) > 4;
}
