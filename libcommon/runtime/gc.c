// SPDX-License-Identifier: MIT
/* Offers each file to the runtimes' pause readers, and keeps a collector for each that is busy. */
#include "runtime/gc.h"

#include "report/totals.h"
#include "runtime/hooks.h"
#include "runtime/runtime.h"
#include "trace/hits.h"
#include "trace/pairs.h"
#include "trace/process.h"

/* A thread that exits in mid-pause leaves its collector behind. */
#define COLLECTORS_MAX 8192

struct collector_key {
	const struct runtime *runtime;
	u32 pid;
	u32 tid; /* 0 if the runtime has one collector for the process */
};

struct gc {
	struct session *session;
	struct producer producer;
	struct sink sink;
	struct pairs collectors;
	struct map kinds;
	struct buf obstacle; /* why the last runtime that was recognised cannot be traced */
	bool is_found[RUNTIME_COUNT];
};

static int only_runtime = -1; /* --runtime, as an index into the table */

int opt_runtime(const struct opt *opt __maybe_unused, const char *text)
{
	const char *names[RUNTIME_COUNT + 1] = {};
	const struct opt choice = { OPT_CHOICE(&only_runtime, names) };

	for (int i = 0; i < RUNTIME_COUNT; i++)
		names[i] = runtimes[i].name;
	return opt_choice(&choice, text);
}

int gc_check_found(void *gc)
{
	struct gc *self = gc;
	struct buf names = {};
	int err;

	if (memchr(self->is_found, true, sizeof(self->is_found)))
		return 0;
	if (self->obstacle.len)
		return fail(ENOENT, "%s", buf_str(&self->obstacle));
	array_for_each(runtime, runtimes)
		buf_add_item(&names, runtime->name);
	err = fail(ENOENT,
		   "no garbage collector was found in the target; choose a process that runs %s%s",
		   only_runtime < 0 ? "one of " : "",
		   only_runtime < 0 ? buf_str(&names) : runtimes[only_runtime].name);
	buf_free(&names);
	return err;
}

static int pick(void *context, struct binary *binary)
{
	struct gc *gc = context;
	int result = 0;

	for (int i = 0; !result && i < RUNTIME_COUNT; i++) {
		struct finder finder = { runtimes[i].pauses, &runtimes[i], &gc->producer, binary };

		if (only_runtime < 0 || only_runtime == i)
			result = finder.reader->pick(&finder);
		if (result == -ENOEXEC)
			finder.obstacle =
				"has a collector whose code cannot be followed; use another build";
		if (finder.obstacle) {
			gc->obstacle.len = 0;
			buf_printf(&gc->obstacle, "%s %s", binary->path, finder.obstacle);
		}
		gc->is_found[i] |= result > 0;
	}
	return result == -ENOEXEC ? 0 : min(result, 0);
}

static void on_record(void *context, const struct record *record, size_t size,
		      const struct site *site)
{
	struct gc *gc = context;
	const struct runtime *runtime = site->data;
	const struct collector_key key = { runtime, record->origin.pid,
					   runtime->pauses->per_process ? 0 : record->origin.tid };
	u64 dropped = ((const struct hit *)record)->lost_before;
	struct collector *collector =
		pairs_find(&gc->collectors, &key, sizeof(key), dropped) ?:
			pairs_add(&gc->collectors, &key, sizeof(key), (pid_t)key.pid, dropped);
	struct hook_hit hit;

	if (!collector)
		return;
	collector->sink = &gc->sink;
	collector->is_internal = gc->producer.is_internal;
	collector->kinds = &gc->kinds;
	collector->pause.runtime = runtime->name;
	collector->pause.stops_one_thread = runtime->pauses->stops_one_thread;
	hook_hit_read(record, size, site, &hit);
	runtime->pauses->on_hit(collector, &hit);
	/* Threads come and go, so a collector is not kept between pauses without need. */
	if (!in_pause(collector) && !collector->state)
		pairs_remove(&gc->collectors, collector, NULL);
}

bool gc_watches(const struct gc *gc, pid_t pid)
{
	return process_has_site(process_find(gc->session, pid), &gc->producer, 0);
}

u64 gc_paused_since(const struct gc *gc, const struct origin *origin)
{
	map_for_each(struct collector, collector, &gc->collectors.map) {
		const struct operation *pause = &collector->pause.operation;

		if (in_pause(collector) && pause->origin.pid == origin->pid &&
		    (!collector->pause.stops_one_thread || pause->origin.tid == origin->tid))
			return pause->start;
	}
	return 0;
}

/* Sends the open pauses of @pid, or with 0 of every process, and forgets their collectors. */
static void send_open_pauses(struct gc *gc, pid_t pid)
{
	map_for_each(struct collector, collector, &gc->collectors.map) {
		const struct operation *pause = &collector->pause.operation;

		if (in_pause(collector) && (!pid || pause->origin.pid == (u32)pid))
			sink_send(&gc->sink, pause);
	}
	pairs_forget(&gc->collectors, pid);
}

static void forget(void *context, struct process *process)
{
	send_open_pauses(context, process->pid);
}

static int finish(void *context)
{
	struct gc *gc = context;

	send_open_pauses(gc, 0);
	if (gc->obstacle.len)
		log_warn("%s", buf_str(&gc->obstacle));
	for (size_t i = 0; i < RUNTIME_COUNT && !gc->producer.is_internal; i++) {
		if (gc->is_found[i] && runtimes[i].pauses->misses)
			log_line("Not counted for %s: %s.", runtimes[i].name,
				 runtimes[i].pauses->misses);
	}
	return 0;
}

static void free_gc(void *context)
{
	struct gc *gc = context;

	pairs_forget(&gc->collectors, 0);
	map_free(&gc->kinds);
	buf_free(&gc->obstacle);
}

static u64 count_open_pauses(void *context __maybe_unused, void *collector)
{
	return in_pause(collector) && !((struct collector *)collector)->is_internal;
}

struct gc *gc_new(struct session *session, struct sink pauses, bool is_internal)
{
	static const struct producer_type producer = { "garbage collection", .open = hits_open,
						       .pick = pick };
	static const struct consumer_type consumer = { on_record, .forget = forget,
						       .finish = finish, .free = free_gc };
	struct gc *gc = consumer_new(session, &consumer, sizeof(*gc));

	if (!gc)
		return NULL;
	gc->session = session;
	gc->sink = pauses;
	gc->collectors =
		(struct pairs){ sizeof(struct collector), COLLECTORS_MAX, count_open_pauses };
	gc->producer = (struct producer){ &producer, gc, .is_internal = is_internal,
					  .text_max = HOOK_TEXT_MAX };
	gc->producer.scratch_room =
		sizeof(struct hit) + (1 + HOOK_ARGS_MAX) * ITEM_SIZE(HOOK_TEXT_MAX);
	producer_add(session, &gc->producer);
	return gc;
}
