/* SPDX-License-Identifier: MIT */
/* What a survey of a process's sockets finds; see survey.bpf.h. */
#pragma once

#include "bpf/net/stream.h"

#define FINDINGS_MAX 65536

enum finding_kind {
	FOUND_LISTENER,
	FOUND_UNREAD,	  /* input waits in the socket */
	FOUND_UNANSWERED, /* input was read before the run, and nothing has been sent since */
	FOUND_UNSURE,	  /* it may be that, if the next survey agrees */
};

struct finding {
	struct origin origin;	     /* a process that has the socket, or its listener */
	__u64 since;		     /* when the input arrived, or 0 */
	__u32 survey;		     /* the number of the last one that found it */
	__u32 position;		     /* of the input, to tell it from later input */
	__u32 inode;		     /* 0 until it is accepted */
	__u32 waiting, limit, drops; /* of a listener */
	__u16 kind;
	__u16 defers; /* the listener drops handshakes' last packets on purpose: TCP_DEFER_ACCEPT */
	struct peer_address address; /* the peer's, or a listener's own */
};
