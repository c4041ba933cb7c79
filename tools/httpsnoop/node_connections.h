/* SPDX-License-Identifier: MIT */
/* Produces accepted connections under --source usdt, from the probes of old Node releases. */
#pragma once

#include "net/accept.h"

void node_connections_add(struct session *session, struct sink connections);
