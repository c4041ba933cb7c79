/* SPDX-License-Identifier: MIT */
/* The sites of tls.bpf.c, and the records that it sends. */
#pragma once

#include <stdbool.h>

#include "bpf/net/stream.h"

/* A site's role. At an entry, the first argument is the session, such as an SSL *. */
enum tls_role {
	TLS_AT_BEGIN, /* the object starts a new connection */
	TLS_AT_HANDSHAKE,
	TLS_AT_READ,
	TLS_AT_WRITE,
	TLS_AT_RETURN,	   /* of any of those three */
	TLS_AT_ERROR_CODE, /* a return of SSL_get_error() */
	TLS_AT_CORK,	   /* GnuTLS buffers writes from here on, */
	TLS_AT_UNCORK,	   /* and here passes the buffer to its own write function */
	TLS_AT_SHUTDOWN,
	TLS_AT_CLOSE,
};

/* How a function takes a buffer and tells how much of it passed. */
enum tls_style {
	TLS_PLAIN,    /* in its result */
	TLS_EX,	      /* through its fourth argument */
	TLS_EX2,      /* through its fifth */
	TLS_SENDFILE, /* in its result, and there is no buffer */
	TLS_GNU,      /* in its result, which is 0 at the end of the input */
	TLS_GO,
};

#define TLS_FRAME_MAX 4095

/*
 * A site's tag. A return in Go has fetches if its results are not yet in their registers, and one
 * of SSL_get_error() has the session as a fetch if only some of its results are probed.
 */
union tls_tag {
	struct {
		__u32 style : 3;
		__u32 notes_thread : 1; /* the file's SSL_get_error() has no such fetch */
		__u32 frame : 12;	/* bytes of stack that the function holds at the site */
		__u32 ignored : 16;	/* on a branch: the flags with which a hit does not count */
	};
	__u32 bits;
};

#define SSL_ERROR_WANT_WRITE 3
#define SSL_ERROR_ZERO_RETURN 6

/*
 * A kind of record beside those of enum stream_event: a call that passed no clear text, such as a
 * step of the handshake. It shows which socket a session uses, so it is sent only until the session
 * has had input.
 */
#define TLS_EMPTY_CALL 64

#define TLS_SCRATCH_ROOM (PIECE_BYTES + 256)

/* Any data follows it. Its goroutine is 0 outside Go. */
struct tls_record {
	struct stream_record stream;
	__u64 entered;	/* when the call began */
	__u64 call_len; /* a call's bytes can take several records; 0 in all but the first */
	bool ends_call;
	bool fills_buffer; /* a read, which may have left some of its TLS record for the next */
	bool lacked_room;  /* its bytes were skipped because the ring was filling */
};
