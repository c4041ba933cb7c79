/* SPDX-License-Identifier: MIT */
/*
 * Tells from a few bytes whether a socket speaks a protocol that user space can parse. This is all
 * that the kernel knows of protocols: a new one adds a test to sniff_protocols().
 */
#pragma once

#include "bpf/include/session.bpf.h"
#include "bpf/net/fastcgi.h"
#include "bpf/net/http2.h"
#include "bpf/net/postgres.h"
#include "bpf/net/mysql.h"
#include "bpf/net/redis.h"
#include "bpf/net/stream.h"

#define SNIFF_BYTES FRAME_HEADER_SIZE

/* The enum speaks of the protocols that the running tool can parse. */
const volatile __u8 sniffed;

/* Those that could not be read are 0. */
struct first_bytes {
	__u8 text[SNIFF_BYTES];
};

/* A method in capitals and a space, as far as @len bytes tell. A PROXY line passes too. */
static __always_inline bool is_http1(const __u8 *text, __u32 len)
{
	for (__u32 i = 0; i < SNIFF_BYTES && i < len; i++) {
		if (text[i] == ' ')
			return i >= 3;
		if ((text[i] < 'A' || text[i] > 'Z') && text[i] != '-')
			return false;
	}
	return true;
}

/* Empty lines may precede a request (RFC 9112, 2.2). A binary PROXY header begins with two. */
static __always_inline bool is_empty_line(const __u8 *text, __u32 len)
{
	if (text[0] == '\r')
		return len == 1 || text[1] == '\n';
	return text[0] == '\n';
}

/* Returns the enum speaks of each wanted protocol that could begin with these bytes. */
__verified_once int sniff_protocols(const struct first_bytes *first, __u32 len)
{
	const __u8 *text;
	int found = 0;

	if (!first)
		return 0;
	text = first->text;
	if (sniffed & SPEAKS_HTTP && (is_empty_line(text, len) || is_http1(text, len) ||
				      (len == FRAME_HEADER_SIZE && frame_is_typical(text))))
		found |= SPEAKS_HTTP;
	if (sniffed & SPEAKS_HTTP && len >= FASTCGI_HEADER_SIZE && fastcgi_begins_requests(text))
		found |= SPEAKS_HTTP;
	if (sniffed & SPEAKS_POSTGRES && postgres_begins(text, len))
		found |= SPEAKS_POSTGRES;
	if (sniffed & SPEAKS_MYSQL && mysql_may_begin(text, len))
		found |= SPEAKS_MYSQL;
	if (sniffed & SPEAKS_REDIS && redis_begins(text, len))
		found |= SPEAKS_REDIS;
	return found;
}

/* A record of a handshake, or of application data. */
static __always_inline bool begins_tls_record(const __u8 *text)
{
	return (text[0] == 0x16 || text[0] == 0x17) && text[1] == 3;
}

/* A ClientHello or a ServerHello, as may follow a PROXY header or a CONNECT. */
static __always_inline bool begins_tls_hello(const __u8 *text, __u32 len)
{
	return text[0] == 0x16 && text[1] == 3 && text[2] <= 3 &&
	       (len == 5 || (len > 6 && (text[5] == 1 || text[5] == 2) && !text[6]));
}

/* The long header of QUIC version 1 or 2 (RFC 9000, 17.2; RFC 9369). */
static __always_inline bool begins_quic_packet(const __u8 *text)
{
	__u32 version = (__u32)text[1] << 24 | text[2] << 16 | text[3] << 8 | text[4];

	return text[0] & 0x80 && (version == 1 || version == 0x6b3343cf);
}
