// SPDX-License-Identifier: MIT
/*
 * The pauses of V8's collector in Node.
 *
 * V8 calls its embedder before and after each collection, whether or not anyone listens, and
 * perf_hooks times the same two calls. Each worker thread has a heap, and pauses, of its own.
 */
#include "runtime/hooks.h"

#define V8 "_ZN2v88internal"

enum hook_role {
	BEFORE,
	AFTER
};

/* V8 10, in Node 18, put a new type of collection in the middle of the old ones. */
enum variant {
	CURRENT_TYPES,
	OLD_TYPES
};

static const char *const kinds[][5] = {
	[CURRENT_TYPES] = { "minor", "minor-mark-sweep", "major", "incremental", "weak-callbacks" },
	[OLD_TYPES] = { "minor", "major", "incremental", "weak-callbacks" },
};

/* The arguments are the collection's type and its flags. */
static const struct hook callbacks[] = {
	{ BEFORE,
	  NULL,
	  V8 "4Heap23CallGCPrologueCallbacksE*",
	  { { "type", 1 } },
	  .takes_stack = true },
	{ AFTER, NULL, V8 "4Heap23CallGCEpilogueCallbacksE*", { { "type", 1 }, { "flags", 2 } } },
};

/* Node had these until version 18, if it was built with them. */
static const struct hook probes[] = {
	{ BEFORE, "node", "gc__start", { { "type", 0 } }, .takes_stack = true },
	{ AFTER, "node", "gc__done", { { "type", 0 }, { "flags", 1 } } },
};

/* The SDK's preload has gc probes too, which would count each pause a second time. */
static bool is_preload(struct binary *binary)
{
	return starts_with(binary->path, "/memfd:") || (binary->usdts.len && is_node_addon(binary));
}

static int pick(struct finder *finder)
{
	bool is_node = has_function(finder, "node_module_register");
	int result;

	if (!is_node && is_preload(finder->binary))
		return 0;
	if (is_node && !has_function(finder, V8 "8GCTracer20StartObservablePauseE*") &&
	    has_function(finder, callbacks[0].name))
		finder->variant = OLD_TYPES;
	result = is_node ? hooks_add(finder, callbacks, ARRAY_SIZE(callbacks)) : 0;
	result = result ?: hooks_add(finder, probes, ARRAY_SIZE(probes));
	if (!result && is_node)
		finder->obstacle =
			"is Node stripped of V8's symbols; install its debug symbols (on Debian, libnode's -dbgsym package), or use an official build";
	return result;
}

static const char *kind_of(const struct hook_hit *hit)
{
	for (size_t bit = 0; bit < ARRAY_SIZE(kinds[0]); bit++) {
		if ((u32)hit->args[0].number == 1U << bit)
			return kinds[hit->variant][bit];
	}
	return NULL;
}

/* A collection of another type inside a pause is part of that pause, as it is to perf_hooks. */
static void on_hit(struct collector *collector, const struct hook_hit *hit)
{
	const struct value *flags = &hit->args[1];
	const char *kind = kind_of(hit);

	if (in_pause(collector) && collector->pause.kind != kind)
		return;
	if (hit->role == BEFORE) {
		pause_begin(collector, hit, kind);
		return;
	}
	collector->pause.flags =
		flags->kind == VALUE_UNKNOWN ? *flags : value_uint((u32)flags->number);
	pause_end(collector, hit);
}

const struct pause_reader v8_pauses = {
	.misses = "the short steps of incremental marking, which perf_hooks leaves out too",
	.stops_one_thread = true,
	.pick = pick,
	.on_hit = on_hit,
};
