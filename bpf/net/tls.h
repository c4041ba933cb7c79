/* SPDX-License-Identifier: MIT */
/* What bpf/net/tls.bpf.c tells user space about a TLS session, and is told in return. */
#pragma once

#include "bpf/net/socket.h"

#define TLS_SESSIONS_MAX 32768

/* A site's role. At an entry, the first argument is the session: an SSL * or a *tls.Conn. */
enum tls_role {
	TLS_AT_BEGIN,
	TLS_AT_READ,
	TLS_AT_WRITE,
	TLS_AT_RETURN,	/* of either */
	TLS_AT_VERDICT, /* a return of SSL_get_error() */
	TLS_AT_SHUTDOWN,
	TLS_AT_CLOSE,
};

/* Above its style, an entry's tag has the bytes of stack that the function has taken by then. */
#define TLS_FRAME_SHIFT 8

/* A site's tag: how its function takes a buffer and tells how much of it passed. */
enum tls_style {
	TLS_PLAIN,    /* in its result */
	TLS_EX,	      /* through its fourth argument */
	TLS_EX2,      /* through its fifth */
	TLS_SENDFILE, /* in its result, and there is no buffer */
	TLS_GO,
};

enum tls_event {
	TLS_BEGIN, /* a handshake is to come */
	TLS_JOIN,  /* first seen at some later point */
	TLS_PEER,  /* the data is a struct socket_opening */
	TLS_DATA,  /* @copied bytes, or else @skipped ones */
	TLS_EOF,   /* of one direction */
	TLS_ERROR, /* likewise */
	TLS_CLOSE,
};

/* Any data follows it. Directions are those of a socket. */
struct tls_record {
	struct record head; /* its kind is an enum tls_event */
	__u64 offsets[2];   /* the bytes that passed before */
	__u64 entered;	    /* when the call began */
	__u64 skipped;
	__u32 copied;
	__u32 id;
	__u32 writes; /* Go: how many have begun, or for a write, its own number */
	__u8 direction;
	__u8 is_last; /* of its call */
};
