/* SPDX-License-Identifier: MIT */
/*
 * The state of the open jobs, which jobs.c and ties.c share. A job is *ready* from a read until its
 * next action. Once the loop has moved on without one, it is *quiet*: it waits for something
 * unseen, such as a timer or a pool's connection.
 */
#pragma once

#include "cause/callees.h"

struct jobs {
	struct history *history;
	struct map open;  /* by id */
	struct map tasks; /* by worker and task: the job that it serves */
	struct callees callees;
	struct map unread_calls; /* by the id of their stream, until they are answered */
	u32 last_id;
};

struct job {
	struct list link; /* among its worker's ready or quiet ones, or in neither */
	struct worker *worker;
	const struct label *label;
	u64 read_at;
	u32 id;
	struct progress {
		u64 marked_at;
		u64 called_at; /* the start of its latest call */
		u64 task;      /* that serves it, or 0 if unknown; see bpf/net/task.bpf.h */
		u32 calls_open;
		bool is_ready;
	} progress;
};

static inline struct job *job_find(const struct jobs *jobs, u32 id)
{
	return map_find(&jobs->open, &id, sizeof(id));
}

static inline struct job *job_first(const struct list *list)
{
	return list_is_empty(list) ? NULL : list_item(list->next, struct job, link);
}

static inline void job_set_ready(struct job *job, bool is_ready)
{
	job->progress.is_ready = is_ready;
	list_remove(&job->link);
	if (is_ready)
		list_append(&job->worker->ready, &job->link);
	else if (!job->progress.calls_open)
		list_append(&job->worker->quiet, &job->link);
}
