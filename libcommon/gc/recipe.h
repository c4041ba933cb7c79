/* SPDX-License-Identifier: MIT */
/* How one runtime's pauses are found. A new runtime is a recipe, and a row in gc/source.c. */
#pragma once

#include "gc/gc.h"
#include "probe/symbols.h"
#include "trace/fetch.h"
#include "trace/module.h"

#define HOOK_ARGS_MAX 3

/* A place at which the runtime tells us something, and what to read there. */
struct hook {
	u32 role;	      /* the recipe's own */
	const char *provider; /* NULL for a function */
	const char *name;     /* of the probe, or as functions_find() takes it */
	struct arg args[HOOK_ARGS_MAX + 1];
};

/* One for each thread, or for each process; it starts as zeroes, and again after a loss. */
struct collector {
	u64 began_at;	    /* 0 outside a pause */
	struct pause pause; /* the recipe fills in what it learns on the way */
	u64 notes[2];	    /* the recipe's own */
};

struct hook_hit {
	const struct origin *origin;
	u32 role;
	struct value args[HOOK_ARGS_MAX];
};

struct recipe {
	const char *runtime;
	bool per_process; /* a pause may end on another thread */
	bool stops_one_thread;
	enum calling_convention convention;

	/* Returns what hooks_add() does: 1 for this runtime's file, and 0 for any other. */
	int (*pick)(const struct recipe *recipe, struct module *module);
	void (*on_hit)(struct collector *collector, const struct hook_hit *hit);
};

extern const struct recipe node_recipe, python_recipe;

/*
 * Adds the sites of all @count hooks if the file has each of them, and returns 1; otherwise adds
 * none and returns 0. @hooks must outlive the run.
 */
int hooks_add(const struct recipe *recipe, struct module *module, const struct hook *hooks,
	      size_t count);

/* Notes that the file is this runtime, yet cannot be traced. @remedy starts with what it lacks. */
void recipe_cannot_trace(const struct module *module, const char *remedy);

/* A beginning inside a pause, or an end outside one, is counted as unpaired. */
void pause_begin(struct collector *collector, const struct hook_hit *hit, const char *kind);
void pause_end(struct collector *collector, const struct hook_hit *hit);
