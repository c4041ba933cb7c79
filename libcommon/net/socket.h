/* SPDX-License-Identifier: MIT */
/* The producer of the bytes that processes read and write on their stream sockets. */
#pragma once

#include "net/stream.h"
#include "trace/producer.h"

#define SOCKET_SOURCE "socket"

/*
 * Sockets that carry TLS go to @encrypted, and the others to @clear. If that has no protocols, no
 * bytes are copied at all.
 */
struct sockets *sockets_new(struct session *session, struct stream_reader clear,
			    struct stream_reader encrypted);

/* Whether a parser has an operation under way on the socket with that inode. */
bool sockets_is_busy(const struct sockets *sockets, u32 inode);

/* Notes that a request arrived at @since and was read before the run, so that its answer counts. */
void sockets_expect_answer(struct sockets *sockets, u32 inode, u64 since);

/* Takes that back. Returns false if the socket has been read or written since. */
bool sockets_cancel_answer(struct sockets *sockets, u32 inode);

/* The programs, for the survey in net/backlog.c. Only once they are loaded. */
struct socket_bpf *sockets_programs(const struct sockets *sockets);
