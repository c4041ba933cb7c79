/* SPDX-License-Identifier: MIT */
/* Requests from the bytes that processes read and write on their sockets. */
#pragma once

#include "trace/source.h"

struct channel;
struct socket_opening;

extern struct source socket_source;

void socket_set_peer(struct channel *channel, const struct socket_opening *opening);

struct channel;
struct socket_opening;

/* Leaves the peer unknown if the connection had been reset. */
void socket_set_ip_peer(struct channel *channel, const struct socket_opening *opening);
