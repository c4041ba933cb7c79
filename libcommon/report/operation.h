/* SPDX-License-Identifier: MIT */
/*
 * An operation is anything that the tools time: a request, a connection, a span or a pause. Each
 * kind has a struct of its own, whose first member is a struct operation.
 */
#pragma once

#include "bpf/include/origin.h"
#include "report/value.h"
#include "util/clock.h"

/* The age from which an open operation is worth pointing out. */
#define OVERDUE NS_PER_SEC

enum outcome {
	OUTCOME_COMPLETE,
	OUTCOME_ABORTED, /* it was cut short, as by a closed connection */
	OUTCOME_LOST,	 /* we could not follow it to its end */
	OUTCOME_OPEN,	 /* it has not ended */
};

/* Whether the traced process answers a request or query, or asks it. */
enum role {
	ROLE_SERVER,
	ROLE_CLIENT
};

/* The roles that the user wants to see. Neither means both. */
struct roles {
	bool server, client;
};

static inline bool roles_include(struct roles roles, enum role role)
{
	return roles.server == roles.client || roles.server == (role == ROLE_SERVER);
}

struct operation;

struct operation_type {
	const char *category; /* in a --timeline file */
	size_t size;	      /* of the kind's own struct */

	/* If that struct points to memory: these give a bytewise copy its own, and free it. */
	bool (*unshare)(struct operation *copy);
	void (*release)(struct operation *operation);

	bool is_explained; /* by --why */
};

/* What --why notes as an operation passes its sockets; see cause/jobs.h. Zeroes are unknown. */
struct trail {
	struct worker_id first,
		last;	      /* the workers that passed its first byte, and a server's last */
	u64 input_arrived_at; /* the last byte of a server's request, or a client's answer */
	u64 opened_at;	      /* when a server had read the head of its request */
	u64 answer_began_at;  /* of a server */
	u32 id;		      /* of its job or call */
	bool is_call;
	bool is_handed_on; /* one thread read the last of a server's input, and another answered */
	bool is_multiplexed; /* a job that shares its connection with others */
};

struct operation {
	const struct operation_type *type;
	struct origin origin; /* the thread that ran it; the time there is not used */
	u64 start, end;	      /* 0 if unknown */
	enum outcome outcome;
	bool overlaps;	     /* it may overlap others of its thread without nesting in them */
	struct value paused; /* its time in GC pauses, once a timeline has worked that out */
	u64 dequeued;	     /* if @start is its input's arrival: when that was read; else 0 */
	u64 stack_time;	     /* of the stack, if any, at the write that asked it */
	struct trail trail;
	struct explanation *explanation; /* with --why, for the stages after the timeline */
};

/* Where a stage sends the operations that it has made. They are valid during the call only. */
struct sink {
	void (*take)(void *context, const struct operation *operation);
	void *context;
};

static inline void sink_send(const struct sink *sink, const struct operation *operation)
{
	sink->take(sink->context, operation);
}

/* @was_shown is the visitor's to set, and lasts as long as the operation. */
typedef void open_visitor_t(void *context, const struct operation *operation, bool *was_shown);

/* A stage that knows which operations are open. After the run, those that were open at its end. */
struct open_source {
	void (*each_open)(void *source, open_visitor_t *visit, void *context);
	void *context;
};

/* The time from its start until @time, or an unknown value. */
static inline struct value operation_elapsed(const struct operation *operation, u64 time)
{
	return operation->start && time >= operation->start ?
		       value_duration(time - operation->start) :
		       value_unknown();
}

/* How long its input lay unread, or an unknown value. */
static inline struct value operation_queued(const struct operation *operation)
{
	return operation_elapsed(operation, operation->dequeued);
}

/* Its origin, with the time of its event: the end, or the start of one that is open. */
struct origin operation_event(const struct operation *operation);

/*
 * Sets the start from the call that passed the first byte of a request or query. @since and
 * @returned are as in struct piece; either may be 0.
 */
void operation_set_start(struct operation *operation, enum role role, u64 since, u64 returned);

const char *role_name(enum role role);
const char *outcome_name(enum outcome outcome);

/* NULL if memory runs out. */
struct operation *operation_copy(const struct operation *operation);
void operation_free(struct operation *operation);
