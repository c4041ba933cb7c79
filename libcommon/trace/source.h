/* SPDX-License-Identifier: MIT */
/*
 * A source of events: one BPF skeleton, the sites that it wants, and what it makes of its records.
 * A tool is a list of them. Every callback is optional; one without open() only works on the
 * events of others.
 */
#pragma once

#include <bpf/libbpf.h>

#include "probe/usdt.h"
#include "report/series.h"
#include "bpf/include/shared.h"

struct module;
struct source;

/* What a source asks for in a file: a USDT site, or else any instruction. */
struct pick {
	const char *program; /* its name in the skeleton */
	const struct usdt *usdt;
	u64 address;	   /* without @usdt */
	const char *label; /* without @usdt: what to call it; copied */
	const void *data;  /* the source's own */
	struct site_spec spec;
};

struct site {
	u32 id;
	struct source *source;
	struct module *module;
	const struct usdt *usdt;
	char *label; /* provider:name, or the pick's */
	const char *program;
	u64 address;
	u64 offset;
	u64 semaphore_offset;
	bool is_shared_return; /* see trace/calls.h */
	u32 role, tag;	       /* from its spec */
	const void *data;
};

struct source {
	const char *name;

	/*
	 * Opens the skeleton and sets its constants, when the first site is attached; NULL with
	 * errno set is a failure. It is loaded, its programs that are not uprobes are attached, and
	 * in the end it is destroyed, all but the generated struct, which stop() frees.
	 */
	struct bpf_object_skeleton *(*open)(void);
	int (*loaded)(void);

	/* Whether to open it at the start, because it has programs that need no site. */
	bool (*is_wanted)(void);

	/* Calls site_add() for what it wants in a file that was not seen before. */
	int (*pick)(struct module *module, struct binary *binary);

	/* @site is NULL for a record that names none. */
	void (*record)(const struct record *record, size_t size, const struct site *site);

	/* About every 25 ms. All records from before @horizon have been delivered. */
	int (*tick)(u64 horizon);

	/* The process has exited or left the selection, and its records have been delivered. */
	void (*forget)(pid_t pid);

	/* A process may map other code than before; or it is new, and maps what @parent does. */
	void (*maps)(pid_t pid, pid_t parent);

	/* Whether the stacks that other sources' programs can send are wanted, as its records. */
	bool (*takes_stacks)(void);

	/* A thread of a chosen process, there already or reported by the source's own program. */
	void (*task)(pid_t tid, bool is_running);

	/* No more records will come: account for what is still open. The last report follows. */
	int (*finish)(void);
	int (*report)(const struct period *period);
	void (*stop)(void);

	/* For scratch.bpf.h; open() may set them. The defaults fit a struct hit with every fetch.
	 */
	u32 scratch_room;
	u32 text_max;
	bool never_sleeps; /* its programs use maps that sleepable ones may not */

	bool loads_early; /* it will nearly always have sites, and open() does not depend on them */
	bool is_internal; /* its sites serve the run, and are not what the user asked for */

	/* Private. */
	u16 id;
	struct bpf_object_skeleton *skeleton;
};

#define SOURCES_MAX 16

int sources_add(struct source *source);

/* NULL past the last. */
struct source *source_at(size_t id);

#define sources_for_each(each) \
	for (struct source *each = source_at(0); each; each = source_at(each->id + 1))

static inline bool source_is_active(const struct source *source)
{
	return source->skeleton || !source->open;
}

/* Does nothing if it is loaded already. */
int source_load(struct source *source);

/* Lets the verifier work in another thread, until source_load() or sources_finish_loading(). */
void source_begin_loading(struct source *source);
int sources_finish_loading(void);

/* For is_wanted(). */
bool source_is_always_wanted(void);

int source_program_fd(struct source *source, const char *name);
void sources_stop(void);

/* Call each source's task(): for one thread, and for all that a process has now. */
void sources_tell_task(pid_t tid, bool is_running);
void sources_tell_process(pid_t pid);

void sources_tell_maps(pid_t pid, pid_t parent);

/* The source that takes stacks, or NULL. */
const struct source *sources_stack_taker(void);

/* Sets a section of constants, such as ".rodata.env", in a skeleton that is not loaded yet. */
int skeleton_set_constants(struct bpf_object *object, const char *section, const void *data,
			   size_t size);
