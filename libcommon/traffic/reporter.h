/* SPDX-License-Identifier: MIT */
/*
 * The last stage of httpsnoop and dbsnoop. It decides what becomes of each request or query: a row,
 * a slice of --timeline, a count, or nothing. The tool supplies only how they look.
 */
#pragma once

#include "cause/why.h"
#include "net/backlog.h"
#include "trace/consumer.h"
#include "traffic/traffic.h"

struct reporter;

enum verdict {
	VERDICT_KEEP,
	VERDICT_LEAVE_OUT,
	VERDICT_UNKNOWN, /* left out only because a field that the filter needs is unknown */
};

/* An operation with what the reporter has worked out, for the tool to print. */
struct traffic_row {
	const struct operation *operation;
	struct reading reading;
	struct value stack; /* for row_event() */
	u64 now;	    /* for an operation that is open */
};

/* Each callback gets the context that reporter_new() was given. */
struct presenter {
	const struct traffic_type *type;

	/* Fills in the role, group and name, which last until the next call, and any failure. */
	struct reading (*describe)(void *context, const struct operation *operation);

	/* The tool's own kind of operation for input that no parser has seen; valid likewise. */
	const struct operation *(*convert)(void *context, const struct waiting_request *waiting);

	void (*print)(void *context, const struct traffic_row *row);
	void (*print_open)(void *context, const struct traffic_row *row);
	void (*add_slice)(void *context, const struct traffic_row *row);

	/* Optional, both or neither. The second gets the counts of VERDICT_UNKNOWN at the end. */
	enum verdict (*filter)(void *context, const struct operation *operation);
	void (*warn_unjudged)(u64 open, u64 ended);
};

/* @settings must last as long as the session. Fails if they name an unknown column of --top. */
int reporter_new(struct session *session, const struct traffic_settings *settings,
		 const struct presenter *presenter, void *context, struct reporter **result);

/* For a sink whose context is the reporter. It takes operations that have ended. */
void reporter_take(void *context, const struct operation *operation);

/* NULL without --why. The tool gives it to its timeline and to its parsers' listeners. */
struct why *reporter_why(const struct reporter *reporter);

/* Says where to find the operations that are open. @backlog may be NULL. */
void reporter_watch(struct reporter *reporter, struct open_source source,
		    const struct backlog *backlog);

/* Whether an operation that has ended gets a row, given the mode and --slower. */
bool reporter_prints(const struct reporter *reporter, const struct operation *operation);
