/* SPDX-License-Identifier: MIT */
/* How one runtime's pauses are found. A new runtime is a recipe, and a row in gc/source.c. */
#pragma once

#include "gc/gc.h"
#include "probe/symbols.h"
#include "trace/fetch.h"
#include "trace/module.h"

#define HOOK_ARGS_MAX 2
#define HOOK_TEXT_MAX 64

/* A place at which the runtime tells us something, and what to read there. */
struct hook {
	u32 role;	      /* the recipe's own */
	const char *provider; /* NULL for a function */
	const char *name;     /* of the probe, or as functions_find() takes it */
	struct arg args[HOOK_ARGS_MAX + 1];
	bool at_return; /* of the function, instead of its entry */
};

/* One for each thread, or for each process; it starts as zeroes, and again after a loss. */
struct collector {
	u64 began_at;	    /* 0 outside a pause */
	struct pause pause; /* the recipe fills in what it learns on the way */
	u64 frame;	    /* see call_begins() */
	u64 note; /* the recipe's own; while it is not 0, the collector outlives a pause */
};

struct hook_hit {
	const struct origin *origin;
	u32 role;
	u32 variant;
	u64 stack_pointer;
	struct value args[HOOK_ARGS_MAX];
};

struct recipe;

/* One recipe looking at one file. */
struct finder {
	const struct recipe *recipe;
	struct module *module;
	struct binary *binary;
	u16 variant; /* the recipe's own: it comes back with each hit of the hooks added next */
};

struct recipe {
	const char *runtime;
	const char *misses; /* what it cannot see, if anything */
	bool per_process;   /* a pause may end on another thread */
	bool stops_one_thread;
	enum calling_convention convention;
	u32 opening_roles; /* a bit for each that can begin a pause in the program's own thread */

	/* Returns 1 if it added hooks to the file, and 0 if that is not this runtime's. */
	int (*pick)(struct finder *finder);
	void (*on_hit)(struct collector *collector, const struct hook_hit *hit);
};

extern const struct recipe node_recipe, python_recipe, ruby_recipe, jvm_recipe, go_recipe,
	php_recipe;

/* Adds all @count hooks and returns 1 if the file has each; otherwise adds none and returns 0. */
int hooks_add(const struct finder *finder, const struct hook *hooks, size_t count);

/* Adds one at an instruction that the recipe found itself. Its arguments are those of a call. */
int hook_add_at(const struct finder *finder, const struct hook *hook, u64 address);

bool has_function(const struct finder *finder, const char *name);

/* Notes that the file is this runtime, yet cannot be traced. @remedy starts with what it is. */
void cannot_trace(const struct finder *finder, const char *remedy);

/* A beginning inside a pause, or an end outside one, is counted as unpaired. */
void pause_begin(struct collector *collector, const struct hook_hit *hit, const char *kind);
void pause_end(struct collector *collector, const struct hook_hit *hit);

/* What began turned out to be no collection. */
void pause_cancel(struct collector *collector);

/*
 * For a pause that is one call of a function: whether an entry or a return is that of the
 * outermost call, and not of one that a finalizer made inside it.
 */
bool call_begins(struct collector *collector, const struct hook_hit *hit);
bool call_ends(const struct collector *collector, const struct hook_hit *hit);
