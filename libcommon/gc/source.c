// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "gc/recipe.h"
#include "report/totals.h"

#include "gclat.skel.h"

#define HOOKS_MAX 8
#define HOOK_TEXT_MAX 64

struct collector_key {
	u32 pid;
	u32 tid;
	u32 recipe;
};

struct tracked {
	struct collector collector;
	u64 lost_before;
};

static const struct recipe *const recipes[] = { &node_recipe, &python_recipe };

void (*gc_on_pause)(const struct pause *pause);

static struct gclat_bpf *skeleton;
static struct map collectors;
static const struct recipe *only_recipe;
static bool has_hooks;
static char obstacle[1024];

static const char *runtime_names(void)
{
	static struct buf names;

	names.len = 0;
	array_for_each(recipe, recipes)
		buf_add_item(&names, (*recipe)->runtime);
	return buf_str(&names);
}

int opt_runtime(const struct opt *opt __maybe_unused, const char *text)
{
	array_for_each(recipe, recipes) {
		if (streq((*recipe)->runtime, text)) {
			only_recipe = *recipe;
			return 0;
		}
	}
	return fail_usage("'%s' is not known; choose from %s", text, runtime_names());
}

int gc_check_found(void)
{
	if (has_hooks)
		return 0;
	if (*obstacle)
		return fail(ENOENT, "%s", obstacle);
	return fail(ENOENT,
		    "no garbage collector was found in the target; choose a process that runs %s%s",
		    only_recipe ? "" : "one of ",
		    only_recipe ? only_recipe->runtime : runtime_names());
}

void recipe_cannot_trace(const struct module *module, const char *remedy)
{
	snprintf(obstacle, sizeof(obstacle), "%s %s", module->binary->path, remedy);
	if (has_hooks)
		log_warn("%s", obstacle);
}

static u32 index_of(const struct recipe *recipe)
{
	u32 index = 0;

	while (index < ARRAY_SIZE(recipes) && recipes[index] != recipe)
		index++;
	return index;
}

static int add_site(const struct recipe *recipe, struct module *module, const struct hook *hook,
		    struct pick pick)
{
	struct site_args args;

	if (pick.usdt)
		site_args_of_usdt(&args, pick.usdt);
	else
		site_args_of_call(&args, recipe->convention);
	pick.program = "gc_hook";
	pick.label = hook->name;
	pick.spec = (struct site_spec){ .role = hook->role, .tag = index_of(recipe) };
	spec_add_args(&pick.spec, &args, hook->args);
	array_for_each(fetch, pick.spec.fetches)
		fetch->text_limit = HOOK_TEXT_MAX;
	return site_add(module, &gc_source, &pick);
}

static int add_hook(const struct recipe *recipe, struct module *module, const struct hook *hook,
		    const struct wanted_function *function)
{
	int err = 0;

	if (!hook->provider)
		return add_site(recipe, module, hook,
				(struct pick){ .address = function->address });
	vec_for_each(usdt, &module->binary->usdts) {
		if (!err && usdt_is(usdt, hook->provider, hook->name))
			err = add_site(recipe, module, hook, (struct pick){ .usdt = usdt });
	}
	return err;
}

int hooks_add(const struct recipe *recipe, struct module *module, const struct hook *hooks,
	      size_t count)
{
	struct wanted_function functions[HOOKS_MAX];
	size_t function_count = 0;
	int err = 0;

	for (size_t i = 0; i < count; i++) {
		if (hooks[i].provider &&
		    !usdt_find(module->binary, hooks[i].provider, hooks[i].name))
			return 0;
		if (!hooks[i].provider && function_count < HOOKS_MAX)
			functions[function_count++].name = hooks[i].name;
	}
	if (function_count &&
	    functions_find(module->binary, functions, function_count) < function_count)
		return 0;
	function_count = 0;
	for (size_t i = 0; !err && i < count; i++)
		err = add_hook(recipe, module, &hooks[i],
			       hooks[i].provider ? NULL : &functions[function_count++]);
	has_hooks = true;
	return err ?: 1;
}

static int pick(struct module *module, struct binary *binary __maybe_unused)
{
	array_for_each(recipe, recipes) {
		int result = !only_recipe || *recipe == only_recipe ?
				     (*recipe)->pick(*recipe, module) :
				     0;

		if (result)
			return min(result, 0);
	}
	return 0;
}

void pause_begin(struct collector *collector, const struct hook_hit *hit, const char *kind)
{
	totals.unpaired += collector->began_at != 0;
	collector->began_at = hit->origin->time;
	collector->pause.kind = kind;
}

void pause_end(struct collector *collector, const struct hook_hit *hit)
{
	struct pause *pause = &collector->pause;

	if (collector->began_at && collector->began_at <= hit->origin->time) {
		pause->origin = *hit->origin;
		pause->duration = hit->origin->time - collector->began_at;
		totals.events++;
		gc_on_pause(pause);
	} else {
		totals.unpaired++;
	}
	collector->began_at = 0;
}

static void drop(struct tracked *tracked)
{
	totals.unpaired += tracked->collector.began_at != 0;
	map_remove(&collectors, tracked);
}

static void on_record(const struct record *record, size_t size, const struct site *site)
{
	const struct recipe *recipe = recipes[site->tag];
	const struct collector_key key = { record->origin.pid,
					   recipe->per_process ? 0 : record->origin.tid,
					   site->tag };
	struct tracked *tracked = map_find(&collectors, &key, sizeof(key));
	struct hook_hit hit = { .origin = &record->origin, .role = site->role };
	u64 lost_before = ((const struct hit *)record)->lost_before;
	struct collector *collector;

	/* With an end and a beginning missing, two pauses and the time between would pass for one.
	 */
	if (tracked && tracked->lost_before != lost_before)
		drop(tracked);
	tracked = map_ensure(&collectors, &key, sizeof(key), sizeof(*tracked));
	if (!tracked) {
		totals.lost++;
		return;
	}
	tracked->lost_before = lost_before;
	collector = &tracked->collector;
	collector->pause.runtime = recipe->runtime;
	collector->pause.stops_one_thread = recipe->stops_one_thread;
	hit_read(record, size, hit.args, HOOK_ARGS_MAX);
	recipe->on_hit(collector, &hit);
	/* Threads come and go, so one that is between pauses is not kept. */
	if (!collector->began_at && !collector->notes[0] && !collector->notes[1])
		drop(tracked);
}

u32 gc_runtime_count(void)
{
	return ARRAY_SIZE(recipes);
}

u64 gc_paused_since(const struct origin *origin)
{
	map_for_each(struct tracked, tracked, &collectors) {
		const struct collector_key *key = map_key(tracked, NULL);
		const struct collector *collector = &tracked->collector;

		if (collector->began_at && key->pid == origin->pid &&
		    (!collector->pause.stops_one_thread || key->tid == origin->tid))
			return collector->began_at;
	}
	return 0;
}

static void forget(pid_t pid)
{
	map_for_each(struct tracked, tracked, &collectors) {
		const struct collector_key *key = map_key(tracked, NULL);

		if (!pid || key->pid == (u32)pid)
			drop(tracked);
	}
}

static int finish(void)
{
	forget(0);
	return 0;
}

static struct bpf_object_skeleton *open_skeleton(void)
{
	skeleton = gclat_bpf__open();
	return skeleton ? skeleton->skeleton : NULL;
}

static void stop(void)
{
	map_free(&collectors);
	free(skeleton);
}

struct source gc_source = {
	.name = "garbage collection",
	.open = open_skeleton,
	.pick = pick,
	.record = on_record,
	.forget = forget,
	.finish = finish,
	.stop = stop,
	.scratch_room = sizeof(struct hit) + HOOK_ARGS_MAX * ITEM_SIZE(HOOK_TEXT_MAX),
	.text_max = HOOK_TEXT_MAX,
};

static const struct column columns[] = {
	{ "runtime", "RUNTIME", -7 },
	{ "kind", "KIND", -17 },
	{ "duration_ns", "PAUSE", 12 },
	{ "work_ns" },
	{ "flags" },
};

void pause_print(const struct pause *pause)
{
	static struct row_type type = ROW_TYPE("pause", columns, "TIME,PID,TID,RUNTIME,KIND,PAUSE");
	const struct value values[] = {
		value_text(pause->runtime),
		value_text(pause->kind),
		value_duration(pause->duration),
		pause->work,
		pause->flags,
	};

	row_event(&type, &pause->origin, values);
}
