/* SPDX-License-Identifier: MIT */
/*
 * Turns the records of sockets or of TLS sessions into ordered bytes, and feeds each stream's bytes
 * to a parser. Records can be lost, which leaves a gap, and can come out of order.
 */
#pragma once

#include "net/channel.h"
#include "net/protocol.h"
#include "trace/pairs.h"
#include "util/buf.h"
#include "util/vec.h"

#define READER_PROTOCOLS_MAX 8

/* The protocols that a producer's streams may speak. All zeroes is a reader with none. */
struct stream_reader {
	/* The first that claims a stream gets it, so one that takes any comes last. */
	struct protocol_choice {
		const struct protocol *protocol;
		void *listener; /* for its open(), whose owner is the struct stream */
	} choices[READER_PROTOCOLS_MAX];
	size_t count;
	u32 speaks;	   /* the flags of enum speaks that the kernel sniffs for */
	bool wants_stacks; /* of each write of a client; see bpf/net/stack.bpf.h */
	bool explains;	   /* for --why: stacks of some of all writes, and when answers arrive */

	/* Optional: takes each STREAM_TURN. */
	void (*take_turn)(void *context, const struct stream_record *record);
	void *turn_context;
	bool is_internal; /* as in struct producer */
};

static inline bool stream_reader_takes_stacks(const struct stream_reader *reader)
{
	return reader->wants_stacks || reader->explains;
}

void stream_reader_add(struct stream_reader *reader, const struct protocol *protocol,
		       enum speaks speaks, void *listener);

/* The input from @offset to @end reached the socket at @time. */
struct arrival {
	u64 offset, end, time;
};

/* The latest bytes in one direction. */
struct passage {
	struct origin origin; /* as in struct piece, and so is the next */
	u64 since;
	u64 task;	   /* of asyncio, that wrote them; or 0 */
	u64 turn_began_at; /* the time of the first bytes since those in the other direction */
};

struct stream {
	struct channel channel;

	/* The listener may set these. */
	u32 last_job; /* this and the next two are for cause/jobs.c */
	u32 calls_open;
	bool is_released;
	bool multiplexes;
	bool is_recognised; /* its parser has made sense of it */
	bool is_server;
	bool is_spent; /* nothing more is wanted from it */

	u32 id;
	pid_t pid;
	const struct stream_reader *reader;
	const struct protocol *protocol;
	void *parser; /* NULL until a protocol claims it, and once it is spent */
	enum join join;
	u32 written;	 /* see struct stream_record */
	u64 request_at;	 /* with JOIN_AT_ANSWER: when that request arrived, or 0 */
	u64 offsets[2];	 /* of the next byte */
	struct buf held; /* records that came early, or while it is unsure */
	u64 held_at;
	VEC(struct arrival) arrivals; /* of input that is still to come, in order */
	struct passage latest[2];
	u64 active_at;		/* of its latest record */
	u64 write_time;		/* the time of the stack, if any, of its latest write */
	u64 ended_at;		/* when a direction last ended */
	u64 missing_at;		/* when a unix socket was found to be closed */
	u8 unclaimed_turns;	/* runs of bytes in one direction that no protocol claimed */
	u8 unclaimed_direction; /* of the latest of them */
	bool is_unix;
	bool is_unsure;	   /* see STREAM_UNSURE */
	bool is_refused;   /* the peer did not take the output that is being delivered */
	bool has_more_due; /* that of the record which is being delivered */
	bool is_closed;
};

/* The streams of one producer. */
struct streams {
	struct pairs table; /* of struct stream, by id */
	struct stream_reader reader;
	struct stream_reader encrypted; /* for sockets that carry TLS; its pieces are all gaps */
	struct channel channel;		/* that each begins with */
	struct advice *advice;		/* the producer sets this to its programs' table */
	u64 swept_at;
};

void streams_init(struct streams *streams, struct stream_reader reader, struct channel channel);
void streams_take(struct streams *streams, const struct stream_record *record);

/* For a tick: stops waiting for records that have not come. Returns whether it was time to. */
bool streams_sweep(struct streams *streams, u64 horizon);

/* Counts what is still under way as unpaired, and frees all streams. */
void streams_finish(struct streams *streams);

bool stream_is_busy(const struct stream *stream);

/*
 * Frees a stream that was found to have closed at @time, which may be 0, and aborts what was under
 * way on it. With @ends_output, the close is the proper end of a message that has no length.
 */
void stream_close(struct streams *streams, struct stream *stream, bool ends_output, u64 time);

static inline struct stream *streams_find(const struct streams *streams, u32 id)
{
	return map_find(&streams->table.map, &id, sizeof(id));
}
