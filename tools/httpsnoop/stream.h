/* SPDX-License-Identifier: MIT */
/*
 * A connection whose bytes the kernel copies into records, from a socket or a TLS library. Those
 * can be lost, or come out of turn.
 */
#pragma once

#include "connection.h"
#include "bpf/net/advice.h"
#include "util/buf.h"

struct stream {
	struct connection connection;
	u64 offsets[2];	 /* of the next byte, by direction */
	struct buf held; /* see stream_hold() */
	u32 id;
	pid_t pid;
};

/* NULL, counted as lost, if there is no memory. @set holds structs that begin with a stream. */
void *stream_add(struct connections *set, u32 id, const u64 offsets[2]);

/* For the release() of such a set. */
void stream_release(struct connection *connection);

void stream_feed(struct stream *stream, const struct piece *piece);

/* Feeds a gap, at a time unknown, for the bytes up to @offsets that no record brought. */
void stream_catch_up(struct stream *stream, const u64 offsets[2], enum direction direction);

/* Tells the kernel, through its @table, what the parser can do without. */
void stream_advise(const struct stream *stream, enum direction direction, struct advice *table);

/* Keeps a record that overtook another. Returns false if too much is held already. */
bool stream_hold(struct stream *stream, const void *record, size_t size);
void stream_apply_held(struct stream *stream, void (*apply)(void *stream, const void *record));
