/* SPDX-License-Identifier: MIT */
/*
 * How a runtime's pauses are found. A *hook* is a probe or a function at which the runtime reveals
 * what its collector does. A *pause reader* places hooks in a file, and makes pauses of their hits.
 */
#pragma once

#include "probe/symbols.h"
#include "runtime/collector.h"
#include "trace/fetch.h"
#include "trace/site.h"

#define HOOK_TEXT_MAX 64

struct hook {
	u32 role;	      /* tells the reader which of its hooks was hit */
	const char *provider; /* NULL for a function */
	const char *name;     /* of the probe, or as functions_find() takes it */
	struct arg args[HOOK_ARGS_MAX + 1];
	bool takes_stack; /* for --stack: it can begin a pause in the program's own thread */
	bool at_return;	  /* of the function, instead of its entry */
};

/* The search for one runtime's hooks in one file. */
struct finder {
	const struct pause_reader *reader;
	const void *site_data;
	struct producer *producer;
	struct binary *binary;
	u16 variant; /* set by the reader; it comes back with each hit of the hooks added next */
	/* Set by the reader for a file of its runtime that cannot be traced: "is ...; remedy". */
	const char *obstacle;
};

struct pause_reader {
	const char *misses; /* what it cannot see, if anything */
	bool per_process;   /* a pause may end on another thread */
	bool stops_one_thread;
	enum calling_convention convention;

	/* Returns 1 if it added hooks to the file, and 0 if that is not this runtime's. */
	int (*pick)(struct finder *finder);
	void (*on_hit)(struct collector *collector, const struct hook_hit *hit);
};

/* Adds all @count hooks and returns 1 if the file has each; otherwise adds none and returns 0. */
int hooks_add(const struct finder *finder, const struct hook *hooks, size_t count);

/* Adds one at an instruction that the reader found itself. Its arguments are those of a call. */
int hook_add_at(const struct finder *finder, const struct hook *hook, u64 address);

bool has_function(const struct finder *finder, const char *name);

/* Decodes a record from a hook's site. The data of that site is its runtime. */
void hook_hit_read(const struct record *record, size_t size, const struct site *site,
		   struct hook_hit *hit);
