/* SPDX-License-Identifier: MIT */
/* What each site of tls.bpf.c means. */
#pragma once

/* A site's role. At an entry, the first argument is the session: an SSL * or a *tls.Conn. */
enum tls_role {
	TLS_AT_BEGIN,
	TLS_AT_READ,
	TLS_AT_WRITE,
	TLS_AT_RETURN,	   /* of either */
	TLS_AT_ERROR_CODE, /* a return of SSL_get_error() */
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
