/* SPDX-License-Identifier: MIT */
/* The producer of the TCP connections that processes accept. */
#pragma once

#include "net/channel.h"
#include "report/operation.h"
#include "trace/session.h"

/* Sent when it is accepted, as an open operation, and again when it has ended. */
struct connection {
	struct operation operation;
	struct channel channel;
};

extern const struct operation_type connection_type;

void accepts_add(struct session *session, struct sink connections);
