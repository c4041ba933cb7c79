/* SPDX-License-Identifier: MIT */
/* Tells which of an event loop's jobs has made a call. */
#pragma once

#include "cause/job.h"
#include "net/stream.h"

/* Returns the job that has just written @call on @stream, or NULL, and notes in @call how. */
struct job *ties_open_call(struct jobs *jobs, struct worker *loop, struct stream *stream,
			   struct entry *call);
void ties_close_call(struct jobs *jobs, const struct worker *loop, struct stream *stream, u64 time);

/*
 * An answer shows which job the loop is working on, and so can show that ties were wrong. @job is
 * NULL if its request was not seen, and @task is 0 if unknown.
 */
void ties_correct(struct jobs *jobs, struct worker *loop, struct job *job, u64 task);

/* Before @job is freed. */
void ties_forget(struct jobs *jobs, struct job *job);
