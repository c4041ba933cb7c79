/* SPDX-License-Identifier: MIT */
/* The producer of the bytes that processes read and write on their stream sockets. */
#pragma once

#include "net/stream.h"
#include "trace/producer.h"

#define SOCKET_SOURCE "socket"

struct sockets *sockets_new(struct session *session, struct stream_reader reader);

/*
 * Has @program, which is loaded for the socket tracepoint of @direction, run after our own. That
 * costs less than a link of its own.
 */
int sockets_chain(struct sockets *sockets, enum direction direction,
		  const struct bpf_program *program);
