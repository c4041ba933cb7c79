/* SPDX-License-Identifier: MIT */
/*
 * Ties a worker's time and calls to the operations that it serves. Such an operation is a *job*
 * from the read of its request to the write of its answer.
 *
 * All that is seen of a job are its *marks*: reads of its request or of an answer to its call, and
 * *actions*, which are writes of a call or of its own answer. With one job at a time, everything
 * between its marks is its own. On an event loop, work is taken to follow from the read before it.
 */
#pragma once

#include "cause/job.h"
#include "net/stream.h"
#include "report/operation.h"

/*
 * Both are for the moment at which a parser reads the operation's start or end from @stream, and
 * fill in its trail. A client's operation is a call. jobs_open() takes over the reference to
 * @label.
 */
void jobs_open(struct jobs *jobs, struct operation *operation, enum role role,
	       struct stream *stream, const struct label *label);
void jobs_close(struct jobs *jobs, struct operation *operation, struct stream *stream);

/* Takes a STREAM_TURN for the jobs in @context, by which a loop's calls in an unknown protocol are
 * seen. */
void jobs_take_turn(void *context, const struct stream_record *record);

/*
 * Notes that @worker was in a poll from @start to @end. Returns whether it is an event loop's: some
 * libraries poll just to wait for one socket.
 */
bool jobs_note_poll(struct worker *worker, u64 start, u64 end, s32 timeout_ms);

/* The label of the job that @worker seems to be working on now, or NULL. */
const struct label *jobs_current(const struct worker *worker);

void jobs_free(struct jobs *jobs);
