/* SPDX-License-Identifier: MIT */
/*
 * What is known of a socket that carries TLS: how its bytes went back and forth, and when the input
 * that has yet to be decrypted arrived. Only sizes and times are seen, never the bytes.
 */
#pragma once

#include "net/protocol.h"
#include "util/vec.h"

/* The bytes that TLS adds to each record, of at most TLS_RECORD_MAX bytes of clear text. */
#define TLS_OVERHEAD_MIN 14
#define TLS_OVERHEAD_1_2_CHACHA 21
#define TLS_OVERHEAD_1_3 22
#define TLS_OVERHEAD_1_2_GCM 29
#define TLS_RECORD_MAX 16384

/* What a client without a certificate sends after its hello: in TLS 1.3, and in 1.2 too. */
#define TLS_FINISHED_MAX 80
#define TLS_HANDSHAKE_REST_MAX 192

static inline u64 tls_records_for(u64 clear_len)
{
	return (clear_len + TLS_RECORD_MAX - 1) / TLS_RECORD_MAX;
}

/* Input that arrived at one time, and that one call read. */
struct segment {
	u64 len;
	u64 arrived; /* or 0 */
	u64 read_at;
	u64 earlier_wait; /* how long the input before it had lain unread when it arrived */
};

/* All zeroes is a socket that has carried nothing. */
struct ciphertext {
	bool is_new; /* it has been seen from its first byte */
	u64 first_at;
	u64 bytes[2];
	u64 first_turn_bytes;
	u64 turns; /* runs of bytes in one direction */
	enum direction first, latest;

	VEC(struct segment) segments; /* the input that has not been decrypted, oldest first */
	bool has_new_segments;	      /* since clear text was last read */
	u64 last_arrival;
	u64 decrypted; /* the least input that the clear text so far can have taken */
	u64 read_at;   /* the latest read */
	u64 wait;      /* how long there has been unread input */

	/* How long a server left the handshake unread. Set when the first clear text is read. */
	u64 handshake_wait;
};

void ciphertext_add(struct ciphertext *text, const struct piece *piece);
void ciphertext_free(struct ciphertext *text);

/* On a new socket, how many bytes the client has sent after its hello. */
static inline u64 ciphertext_after_hello(const struct ciphertext *text)
{
	return text->bytes[text->first] - text->first_turn_bytes;
}

/* About how much input has not been decrypted. */
u64 ciphertext_pending(const struct ciphertext *text);

/* False if @len more bytes of clear text cannot have come from this socket. */
static inline bool ciphertext_can_yield(const struct ciphertext *text, u64 len)
{
	return text->decrypted + len <= text->bytes[DIR_IN];
}

/*
 * Accounts for a read of @len bytes of clear text, and returns when their first byte arrived, or 0.
 * Unless @ends_record, the next read may go on in the same TLS record.
 */
u64 ciphertext_decrypt(struct ciphertext *text, u64 len, bool ends_record);
