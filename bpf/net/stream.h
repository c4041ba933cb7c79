/* SPDX-License-Identifier: MIT */
/*
 * The records in which BPF programs send the bytes of a stream, and the advice that they get in
 * return. A stream is one connection: a socket, or the clear text of a TLS session.
 */
#pragma once

#include "bpf/include/shared.h"

#define STREAMS_MAX 32768 /* in each table; past it, the least recently used is forgotten */
#define PIECE_BYTES 8192  /* the most in one record */
#define SOCKET_ADDRESS_MAX 108
#define ADVICE_SLOTS 1024
#define TASK_FLAG 1 /* no goroutine's address has this bit */

/* As the traced process sees it. Arrays of two are indexed by it. */
enum direction {
	DIR_IN,
	DIR_OUT
};

/* Where in the conversation the first bytes that we see are. */
enum join {
	JOIN_ANYWHERE,
	JOIN_AT_TURN,	 /* just after bytes that went the other way */
	JOIN_AT_START,	 /* nothing went before them */
	JOIN_AT_ANSWER,	 /* a request was read before the run, and these bytes answer it */
	JOIN_FIRST_SEEN, /* only in records: nothing went before them during the run */
};

enum stream_event {
	STREAM_OPEN, /* with @join; if @copied is not 0, the data is a struct peer_address */
	STREAM_OPEN_ENCRYPTED, /* the same for a socket with TLS, whose bytes are not copied */
	STREAM_PEER,	       /* the data is a struct peer_address */
	STREAM_DATA,	       /* @copied bytes, and then @skipped more that were not copied */
	STREAM_EOF,	       /* of one direction */
	STREAM_ERROR,	       /* likewise */
	STREAM_CLOSE,
	STREAM_ARRIVAL, /* the @skipped bytes of input from its offset on arrived at @since */
	STREAM_UNSURE,	/* the peer has shut its side, and may refuse the output that follows */
	STREAM_REFUSED, /* the connection has ended with output that the peer never took */
	STREAM_TURN, /* the bytes of a client's unread stream change direction; data as STREAM_PEER
		      */
};

/* Any data follows it. */
struct stream_record {
	struct record head; /* its kind is an enum stream_event */
	__u64 offsets[2];   /* bytes before it, so a lost record leaves a gap of known size */
	/*
	 * For input, when all of these bytes arrived. For output, in the first record of a call,
	 * when that call began. 0 if unknown.
	 */
	__u64 since;
	/*
	 * The register that holds it in Go; not set for clear text on a socket. Under --why, output
	 * may have an asyncio task here instead; see task.bpf.h.
	 */
	__u64 goroutine;
	__u32 id;
	__u32 skipped;
	/*
	 * A number that grows with the output. In a record of output, how far the output is
	 * complete; in one of input, how far it had been begun. See is_early() in
	 * libcommon/net/stream.c.
	 */
	__u32 written;
	__u16 copied;
	__u8 direction;
	__u8 join : 7;
	/* In a TCP client's input: more lies unread, or the peer has yet to acknowledge output. */
	__u8 has_more_due : 1;
};

struct peer_address {
	__u16 family;
	__u16 port; /* in network order */
	__u8 address_len;
	char address[SOCKET_ADDRESS_MAX];
};

/*
 * Which bytes of a stream user space does not need. A stream's slot is its id modulo ADVICE_SLOTS.
 * Each word also holds the id, so a collision costs only some copying.
 */
struct advice {
	__u64 skip_until[2]; /* the id, and below it the low half of an offset */
	__u32 drop;	     /* the id, if nothing more is wanted */
	__u32 server;	     /* the id, if its output is answers, whose stacks are not wanted */
};

/* The protocols that the kernel can tell from a socket's first bytes, as flags. */
enum speaks {
	SPEAKS_OTHER = 1 << 0,
	SPEAKS_HTTP = 1 << 1, /* or FastCGI */
	SPEAKS_POSTGRES = 1 << 2,
	SPEAKS_MYSQL = 1 << 3,
	SPEAKS_REDIS = 1 << 4,
};

/* Kinds of traffic that were noticed, but that cannot be read. */
struct socket_blind_spots {
	__u8 unknown_call;
	__u8 batch_call;   /* sendmmsg or recvmmsg */
	__u8 spliced_head; /* a message began in bytes that never were in the process */
	__u8 quic;
	__u8 io_uring; /* for sockets or not: the exit of a call does not tell */
};
