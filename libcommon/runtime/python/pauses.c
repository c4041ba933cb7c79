// SPDX-License-Identifier: MIT
/* The pauses of CPython's cycle collector: from its probes, or else from its main function. */
#include "runtime/hooks.h"

enum hook_role {
	START,
	DONE,
	ENTRY,
	RETURN,
	CALLBACKS
};

static const struct hook probes[] = {
	{ START, "python", "gc__start", { { "generation", 0 } }, .takes_stack = true },
	{ DONE, "python", "gc__done" },
};

/* The generation is their second argument. Specialised clones may move it, so they are left out. */
static const char *const collectors[] = {
	"gc_collect_main",			       /* from 3.10 */
	"gc_collect_main.lto_priv.*", "_PyGC_Collect", /* 3.14.0 to 3.14.4 */
	"collect",				       /* 3.8 and 3.9 */
};

/*
 * From 3.13 the collector may be left to choose the generation, and then tells only this function.
 * Compilers do specialise it, so the generation is trusted only if the phase argument is right.
 */
static const struct hook callbacks = {
	CALLBACKS,
	NULL,
	"invoke_gc_callback*",
	{ { "phase", 1, ARG_STR }, { "generation", 2 } },
};

static int pick_function(const struct finder *finder)
{
	int result = 0;

	for (size_t i = 0; !result && i < ARRAY_SIZE(collectors); i++) {
		const struct hook call[] = {
			{ ENTRY,
			  NULL,
			  collectors[i],
			  { { "generation", 1 } },
			  .takes_stack = true },
			{ RETURN, NULL, collectors[i], .at_return = true },
		};

		result = hooks_add(finder, call, ARRAY_SIZE(call));
	}
	if (result > 0 && has_function(finder, "Py_GetConstant")) /* new in 3.13 */
		return min(hooks_add(finder, &callbacks, 1), 0) ?: 1;
	return result;
}

static int pick(struct finder *finder)
{
	int result = hooks_add(finder, probes, ARRAY_SIZE(probes));

	if (result || !has_function(finder, "PyGC_Collect"))
		return result;
	result = pick_function(finder);
	if (!result)
		finder->obstacle =
			"is Python with neither probes nor symbols; install its debug symbols, or use a build configured --with-dtrace, as Debian's is";
	return result;
}

static const char *kind_of(const struct value *generation)
{
	static const char *const kinds[] = { "gen0", "gen1", "gen2" };

	if (generation->kind == VALUE_UNKNOWN || (u32)generation->number >= ARRAY_SIZE(kinds))
		return NULL;
	return kinds[(u32)generation->number];
}

static void on_hit(struct collector *collector, const struct hook_hit *hit)
{
	if (hit->role == START || (hit->role == ENTRY && call_begins(collector, hit)))
		pause_begin(collector, hit, kind_of(&hit->args[0]));
	else if (hit->role == DONE || (hit->role == RETURN && call_ends(collector, hit)))
		pause_end(collector, hit);
	else if (hit->role == CALLBACKS && value_is(&hit->args[0], "start"))
		collector->pause.kind = kind_of(&hit->args[1]);
}

const struct pause_reader python_pauses = {
	.misses = "the freeing of objects by their reference counts",
	.pick = pick,
	.on_hit = on_hit,
};
