/* SPDX-License-Identifier: MIT */
/*
 * Finds the socket of each TLS session, from the order of events on each thread or goroutine.
 *
 * A library that does its own I/O uses the socket during the session's call, which is proof. Node
 * and asyncio give it memory buffers instead: they read a socket just before they call the session,
 * and send just after. One such coincidence is a guess, which the next may overrule; two, or one
 * whose sizes match to the byte, are taken as sure.
 */
#pragma once

#include "net/ciphertext.h"

#define TIE_EVENTS 1024 /* how many recent ones are kept, of all threads */

enum certainty {
	TIE_NONE,
	TIE_GUESSED,
	TIE_SURE,
	TIE_PROVEN,
};

/* These two are members of their owners' structs. */
struct tied_socket {
	struct ciphertext text;
	struct tied_session *session;
	bool had_session; /* it has one, or had one that has ended */
};

struct tied_session {
	struct tied_socket *socket; /* NULL once that is closed, though @certainty stays */
	enum certainty certainty;
};

/* A call of a session, or an operation on a socket. */
struct tie_event {
	struct tied_session *session; /* one of these two, or neither once it is freed */
	struct tied_socket *socket;
	u64 time; /* of its return */
	u64 len;
	u64 goroutine; /* of a call, 0 outside Go */
	u32 pid, tid;
	enum direction direction;
};

/* All zeroes is an empty one. */
struct ties {
	struct tie_event events[TIE_EVENTS];
	u64 count;
};

/* Each notes an event, and may change the ties. ciphertext_add() comes first. */
void ties_note_socket(struct ties *ties, struct tied_socket *socket, const struct piece *piece);
void ties_note_call(struct ties *ties, const struct tie_event *call, u64 entered);

/* Before either is freed. */
void ties_forget_socket(struct ties *ties, struct tied_socket *socket);
void ties_forget_session(struct ties *ties, struct tied_session *session);
