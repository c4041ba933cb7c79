// SPDX-License-Identifier: MIT
/*
 * V8 calls its embedder before and after each collection, whether or not anyone listens, and
 * perf_hooks times the same two calls. Each worker thread has a heap, and pauses, of its own.
 */
#include "gc/recipe.h"

#define V8_HEAP "_ZN2v88internal4Heap"

enum role {
	BEFORE,
	AFTER
};

/* The arguments are the collection's type and its flags. */
static const struct hook callbacks[] = {
	{ BEFORE, NULL, V8_HEAP "23CallGCPrologueCallbacksE*", .args = { { "type", 1 } } },
	{ AFTER, NULL, V8_HEAP "23CallGCEpilogueCallbacksE*",
	  .args = { { "type", 1 }, { "flags", 2 } } },
};

/* Node had these until version 18, if it was built with them. */
static const struct hook probes[] = {
	{ BEFORE, "node", "gc__start", .args = { { "type", 0 } } },
	{ AFTER, "node", "gc__done", .args = { { "type", 0 }, { "flags", 1 } } },
};

static int pick(const struct recipe *recipe, struct module *module)
{
	struct wanted_function node = { "node_module_register" };
	int result = hooks_add(recipe, module, callbacks, ARRAY_SIZE(callbacks));

	result = result ?: hooks_add(recipe, module, probes, ARRAY_SIZE(probes));
	if (!result && functions_find(module->binary, &node, 1))
		recipe_cannot_trace(
			module,
			"is Node stripped of V8's symbols; install its debug symbols (on Debian, the -dbgsym package of libnode), or use an official build");
	return result;
}

static const char *kind_of(u32 type)
{
	static const char *const kinds[] = { "minor", "minor-mark-sweep", "major", "incremental",
					     "weak-callbacks" };

	for (size_t bit = 0; bit < ARRAY_SIZE(kinds); bit++) {
		if (type == 1U << bit)
			return kinds[bit];
	}
	return NULL;
}

/* A collection of another type inside a pause is part of that pause, as it is to perf_hooks. */
static void on_hit(struct collector *collector, const struct hook_hit *hit)
{
	const char *kind = kind_of(hit->args[0].number);

	if (collector->began_at && collector->pause.kind != kind)
		return;
	if (hit->role == BEFORE) {
		pause_begin(collector, hit, kind);
		return;
	}
	collector->pause.flags = hit->args[1].kind == VALUE_UNKNOWN ?
					 hit->args[1] :
					 value_uint((u32)hit->args[1].number);
	pause_end(collector, hit);
}

const struct recipe node_recipe = {
	.runtime = "node",
	.stops_one_thread = true,
	.pick = pick,
	.on_hit = on_hit,
};
