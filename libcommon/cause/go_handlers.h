/* SPDX-License-Identifier: MIT */
/*
 * Finds the goroutine that handles a request on a Go server's HTTP/2 connection.
 *
 * That goroutine neither reads nor writes the socket. It is started by the connection's reader, as
 * in gRPC, or by a goroutine to which the reader hands each frame, as in net/http. Either is the
 * *dispatcher*. Of all that the dispatcher starts, the handler's life best matches the request's.
 */
#pragma once

#include "cause/history.h"
#include "report/operation.h"

/* For a request that has been answered: its handler's entry in TRACK_LIVES, or NULL. */
const struct entry *go_handler_life(const struct history *history,
				    const struct operation *operation);

/* For one that is open: the dispatcher's first child since then that still lives, or NULL. */
const struct worker *go_living_handler(const struct history *history,
				       const struct operation *operation);
