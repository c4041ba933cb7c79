/* SPDX-License-Identifier: MIT */
/* What bpf/net/socket.bpf.c tells user space about a socket, and is told in return. */
#pragma once

#include "bpf/net/advice.h"

#define SOCKETS_MAX 32768
#define SOCKET_ADDRESS_MAX 108

/* Arrays of two are by direction. */
enum {
	SOCKET_IN,
	SOCKET_OUT
};

enum socket_event {
	SOCKET_OPEN,  /* a request seems to begin; the data is a struct socket_opening */
	SOCKET_DATA,  /* @copied bytes, and then @skipped more */
	SOCKET_EOF,   /* of one direction */
	SOCKET_ERROR, /* likewise */
	SOCKET_CLOSE,
	SOCKET_TLS, /* it carries TLS records; sent once */
};

/* Any data follows it. */
struct socket_record {
	struct record head; /* its kind is an enum socket_event */
	__u64 offsets[2]; /* the bytes that passed before, so that a lost record leaves a known gap
			   */
	__u32 inode;
	__u32 copied;
	__u32 skipped;
	__u8 direction;
	__u8 overtook; /* a send came before this receive, but its record will come after */
};

struct socket_opening {
	__u16 family;
	__u16 port;    /* the peer's, in network order */
	__u8 is_first; /* the connection's first bytes come next */
	__u8 is_turn;  /* the bytes before went the other way */
	__u8 address_len;
	char address[SOCKET_ADDRESS_MAX];
};

/* Traffic that may well be HTTP, but that cannot be read. */
struct socket_blind_spots {
	__u8 unknown_call;
	__u8 batch_call; /* sendmmsg or recvmmsg */
	__u8 io_uring;	 /* for sockets or not: the exit of a call does not tell */
};
