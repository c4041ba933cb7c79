/* SPDX-License-Identifier: MIT */
/* A source of records: one BPF skeleton, and the choice of sites for its programs. */
#pragma once

#include <pthread.h>

#include "probe/binary.h"
#include "trace/consumer.h"
#include "trace/kernel_types.h"

struct producer_type {
	const char *name; /* as --dry-run and messages show it */

	/* Returns the result of the generated NAME_bpf__open(). The producer frees it. */
	void *(*open)(void *context);

	/* Optional: before the programs are loaded, and once they are loaded and attached. */
	int (*prepare)(void *context, struct bpf_object *object);
	int (*loaded)(void *context);

	/* Optional. Calls site_add() for what it wants in a file that was not seen before. */
	int (*pick)(void *context, struct binary *binary);

	/* Optional: before the skeleton is freed, however the run has ended. */
	void (*closing)(void *context);
};

/* Usually a member of its consumer's context. */
struct producer {
	const struct producer_type *type;
	void *context; /* for the callbacks; records go to the consumer that has the same */

	/* By default the programs are loaded when the first site is attached. */
	bool needs_no_site; /* it has programs on tracepoints or timers */
	bool loads_early;   /* it nearly always has sites, and open() does not depend on them */

	bool is_internal;  /* its sites serve the run, and are not what the user asked for */
	bool never_sleeps; /* its programs use maps that sleepable ones may not */

	/* Sizes for scratch.bpf.h; prepare() may set them. By default any struct hit fits. */
	u32 scratch_room;
	u32 text_max;

	/* Private. */
	struct session *session;
	void *generated; /* what open() returned */
	pthread_t verifier;
	struct kernel_types types;
	int load_error;
	enum {
		PRODUCER_CLOSED,
		PRODUCER_VERIFYING,
		PRODUCER_VERIFIED,
		PRODUCER_LOADED,
	} state;
};

/* @producer must live as long as the session. */
void producer_add(struct session *session, struct producer *producer);

/* For NAME_bpf__open_opts(), where the programs use CO-RE. It makes them load sooner. */
static inline const struct bpf_object_open_opts *producer_core_options(struct producer *producer)
{
	return kernel_types_open(&producer->types);
}

static inline bool producer_is_loaded(const struct producer *producer)
{
	return producer->state == PRODUCER_LOADED;
}

/*
 * Loads the programs, and attaches those that are not uprobes; only the first call does anything.
 * A producer that builds on another calls this for it, in prepare() or loaded().
 */
int producer_load(struct producer *producer);

/* Loads the producer if need be. */
int producer_program_fd(struct producer *producer, const char *name);

/* Those that do not wait for a site are verified in other threads between these two calls. */
void producers_begin_loading(struct session *session);
int producers_finish_loading(struct session *session);

void producers_free(struct session *session);

/* Sets a section of constants, such as ".rodata.env", in an object that is not loaded yet. */
int skeleton_set_constants(struct bpf_object *object, const char *section, const void *data,
			   size_t size);
