/* SPDX-License-Identifier: MIT */
/*
 * A stage of a tool's pipeline: it takes a producer's records, or another stage's results.
 *
 * A stage is given the stages that it feeds when it is made, so those always exist before it. Each
 * callback goes to the newest stage first. So whatever a stage passes on in tick(), forget() or
 * finish() arrives before the next stage gets the same call.
 */
#pragma once

#include "report/series.h"
#include "trace/session.h"

struct process;
struct site;

/* Every callback is optional, and is called whether or not any program has been loaded. */
struct consumer_type {
	/* From a producer with the same context. @site is NULL for a record that names none. */
	void (*record)(void *context, const struct record *record, size_t size,
		       const struct site *site);

	/* A thread of a traced process was found; or a BPF program reported its start or exit. */
	void (*thread)(void *context, pid_t tid, bool is_running);

	/* The process is new, or its memory map has been read again. */
	void (*mapped)(void *context, struct process *process);

	/* The process has exited or left the selection, and its records have been delivered. */
	void (*forget)(void *context, struct process *process);

	/* All is armed. This is for slow work, which would make what start() finds stale. */
	int (*warm_up)(void *context);

	/* The run is about to begin. */
	int (*start)(void *context);

	/* About every 25 ms. All records from before @horizon have been delivered. */
	int (*tick)(void *context, u64 horizon);

	/* No more records will come: account for what is still open. The last report follows. */
	int (*finish)(void *context);
	int (*report)(void *context, const struct period *period);

	/* Frees what the context points to. The BPF programs are gone by then. */
	void (*free)(void *context);
};

struct consumer {
	const struct consumer_type *type;
	max_align_t context[];
};

/*
 * Adds a consumer, and returns its context: @size bytes of zeroes that the session owns. If memory
 * runs out it returns NULL, and the run fails before it starts.
 */
void *consumer_new(struct session *session, const struct consumer_type *type, size_t size);

/* The index by which records name the consumer with this context. */
u16 consumer_id(const struct session *session, const void *context);

void consumers_free(struct session *session);

#define consumers_for_each(each, session)                             \
	for (size_t index_ = (session)->consumers.len; index_-- > 0;) \
		for (struct consumer *each = (session)->consumers.items[index_]; each; each = NULL)

/* Calls a callback of every consumer that has it. */
#define consumers_tell(session, callback, ...)                                        \
	do {                                                                          \
		consumers_for_each(each_, session) {                                  \
			if (each_->type->callback)                                    \
				each_->type->callback(each_->context, ##__VA_ARGS__); \
		}                                                                     \
	} while (0)

/* The same for a callback that can fail. Stops at the first failure, and evaluates to it. */
#define consumers_run(session, callback, ...)                                                \
	({                                                                                   \
		int err_ = 0;                                                                \
		consumers_for_each(each_, session) {                                         \
			if (!err_ && each_->type->callback)                                  \
				err_ = each_->type->callback(each_->context, ##__VA_ARGS__); \
		}                                                                            \
		err_;                                                                        \
	})
