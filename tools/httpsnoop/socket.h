/* SPDX-License-Identifier: MIT */
/* Requests from the bytes that processes read and write on their sockets. */
#pragma once

#include "trace/source.h"

struct channel;
struct socket_opening;

extern struct source socket_source;

void socket_set_peer(struct channel *channel, const struct socket_opening *opening);
