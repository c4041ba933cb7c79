// SPDX-License-Identifier: MIT
/* CPython's cycle collector. Objects that die by their reference count cause no pause of its. */
#include "gc/recipe.h"

enum role {
	START,
	DONE
};

static const struct hook probes[] = {
	{ START, "python", "gc__start", .args = { { "generation", 0 } } },
	{ DONE, "python", "gc__done" },
};

static int pick(const struct recipe *recipe, struct module *module)
{
	struct wanted_function python = { "PyGC_Collect" };
	int result = hooks_add(recipe, module, probes, ARRAY_SIZE(probes));

	if (!result && functions_find(module->binary, &python, 1))
		recipe_cannot_trace(
			module,
			"is Python without probes; use a build configured --with-dtrace, as Debian's is");
	return result;
}

static void on_hit(struct collector *collector, const struct hook_hit *hit)
{
	static const char *const kinds[] = { "gen0", "gen1", "gen2" };
	u32 generation = hit->args[0].number;

	if (hit->role == DONE)
		pause_end(collector, hit);
	else if (hit->args[0].kind != VALUE_UNKNOWN && generation < ARRAY_SIZE(kinds))
		pause_begin(collector, hit, kinds[generation]);
	else
		pause_begin(collector, hit, NULL);
}

const struct recipe python_recipe = {
	.runtime = "python",
	.pick = pick,
	.on_hit = on_hit,
};
