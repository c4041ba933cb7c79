/* SPDX-License-Identifier: MIT */
/* A garbage-collection pause as an operation, and how it is printed and exported. */
#pragma once

#include "report/operation.h"

extern const struct operation_type pause_type;

/* A time during which the garbage collector stopped a program, or one of its threads. */
struct pause {
	struct operation operation; /* its origin is the thread on which it ended */
	const char *runtime, *kind; /* valid for the whole run; @kind is NULL if unknown */
	u32 first_tid;		    /* the thread on which it began */
	bool stops_one_thread;	    /* that of its origin; otherwise, the whole process */
	struct value work;	    /* on the JVM: the part after the safepoint was reached */
	struct value flags;	    /* on Node */
};

static inline u64 pause_duration(const struct pause *pause)
{
	return pause->operation.end - pause->operation.start;
}

/* Adds a complete pause to the total of events, --metrics and --timeline. */
void pause_count(const struct pause *pause);

/* Prints a `pause` event. @stack is as for row_event(). */
void pause_print(const struct pause *pause, const struct value *stack);
