/* SPDX-License-Identifier: MIT */
/* Requests from the bytes that processes read and write on their sockets. */
#pragma once

#include "protocol.h"
#include "trace/source.h"

struct channel;
struct socket_opening;

extern struct source socket_source;

void socket_set_peer(struct channel *channel, const struct socket_opening *opening);

/* Leaves the peer unknown if the connection had been reset. */
void socket_set_ip_peer(struct channel *channel, const struct socket_opening *opening);

/*
 * Has @program, which is loaded for the socket tracepoint of @direction, run after our own.
 * Returns false if it needs a link of its own.
 */
bool socket_chain(enum direction direction, const struct bpf_program *program);
