// SPDX-License-Identifier: MIT
#include "gc/hooks.h"
#include "report/totals.h"

#include "hits.skel.h"

/* A thread that exits in mid-pause leaves its collector behind. */
#define COLLECTORS_MAX 8192

struct collector_key {
	const struct recipe *recipe;
	u32 pid;
	u32 tid;
};

struct tracked {
	struct collector collector;
	u64 lost_before;
};

static const struct recipe *const recipes[] = { &go_recipe,	&node_recipe, &jvm_recipe,
						&python_recipe, &ruby_recipe, &php_recipe };

static struct hits_bpf *skeleton;
static struct map collectors;
static const struct recipe *only_recipe;
static bool is_found[ARRAY_SIZE(recipes)];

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
	if (memchr(is_found, true, sizeof(is_found)))
		return 0;
	if (hooks_obstacle())
		return fail(ENOENT, "%s", hooks_obstacle());
	return fail(ENOENT,
		    "no garbage collector was found in the target; choose a process that runs %s%s",
		    only_recipe ? "" : "one of ",
		    only_recipe ? only_recipe->runtime : runtime_names());
}

static int pick(struct module *module, struct binary *binary)
{
	int result = 0;

	for (size_t i = 0; !result && i < ARRAY_SIZE(recipes); i++) {
		struct finder finder = { recipes[i], module, binary };

		if (!only_recipe || recipes[i] == only_recipe)
			result = recipes[i]->pick(&finder);
		if (result == -ENOEXEC)
			cannot_trace(
				&finder,
				"has a collector whose code cannot be followed; use another build");
		is_found[i] |= result > 0;
	}
	return result == -ENOEXEC ? 0 : min(result, 0);
}

static void drop(struct tracked *tracked, u64 *open_pauses)
{
	*open_pauses += tracked->collector.began_at != 0;
	map_remove(&collectors, tracked);
}

static void on_record(const struct record *record, size_t size, const struct site *site)
{
	const struct recipe *recipe = site->data;
	const struct collector_key key = { recipe, record->origin.pid,
					   recipe->per_process ? 0 : record->origin.tid };
	struct tracked *tracked = map_find(&collectors, &key, sizeof(key));
	struct hook_hit hit;
	u64 lost_before = ((const struct hit *)record)->lost_before;
	struct collector *collector;

	/* With an end and a beginning lost, two pauses and the time between would pass for one. */
	if (tracked && tracked->lost_before != lost_before)
		drop(tracked, &totals.unpaired);
	tracked = map_ensure(&collectors, &key, sizeof(key), sizeof(*tracked));
	if (!tracked) {
		totals.lost++;
		return;
	}
	tracked->lost_before = lost_before;
	collector = &tracked->collector;
	collector->pause.runtime = recipe->runtime;
	collector->pause.stops_one_thread = recipe->stops_one_thread;
	hook_hit_read(record, size, site, &hit);
	recipe->on_hit(collector, &hit);
	/* Threads come and go, so one that is between pauses is not kept. */
	if (!collector->began_at && !collector->note)
		drop(tracked, &totals.unpaired);
	else if (collectors.len > COLLECTORS_MAX)
		drop(map_oldest(&collectors), &totals.evicted);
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
			drop(tracked, &totals.unpaired);
	}
}

static int finish(void)
{
	forget(0);
	if (hooks_obstacle())
		log_warn("%s", hooks_obstacle());
	for (size_t i = 0; i < ARRAY_SIZE(recipes); i++) {
		if (is_found[i] && recipes[i]->misses)
			log_line("Not counted for %s: %s.", recipes[i]->runtime,
				 recipes[i]->misses);
	}
	return 0;
}

static struct bpf_object_skeleton *open_skeleton(void)
{
	skeleton = hits_bpf__open();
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
	.scratch_room = sizeof(struct hit) + (1 + HOOK_ARGS_MAX) * ITEM_SIZE(HOOK_TEXT_MAX),
	.text_max = HOOK_TEXT_MAX,
};
