// SPDX-License-Identifier: MIT
#include "trace/source.h"

#include <pthread.h>
#include <unistd.h>

#include "process/procfs.h"
#include "trace/features.h"
#include "trace/session.h"

/* The pool of scratch slots is as large as this allows, within the two limits on their number. */
#define SCRATCH_POOL_BYTES (1 << 20)
#define SCRATCH_SLOTS_MIN 128
#define SCRATCH_SLOTS_MAX 2048

struct loading {
	struct bpf_object_skeleton *skeleton;
	pthread_t thread;
	int err;
	bool is_begun, has_thread;
};

static struct loading loadings[SOURCES_MAX];
static struct source *sources[SOURCES_MAX];
static size_t source_count;

int sources_add(struct source *source)
{
	if (source_count == SOURCES_MAX)
		return fail(E2BIG, "a tool has more than %d sources; raise SOURCES_MAX",
			    SOURCES_MAX);
	source->id = source_count;
	sources[source_count++] = source;
	return 0;
}

struct source *source_at(size_t id)
{
	return id < source_count ? sources[id] : NULL;
}

int skeleton_set_constants(struct bpf_object *object, const char *section, const void *data,
			   size_t size)
{
	struct bpf_map *map = bpf_object__find_map_by_name(object, section);

	return map ? bpf_map__set_initial_value(map, data, size) : -ENOENT;
}

static int size_scratch(const struct source *source, struct bpf_object *object, struct env *env)
{
	struct bpf_map *map = bpf_object__find_map_by_name(object, "scratches");
	u32 slot_size;

	if (!map)
		return 0;
	env->text_max = source->text_max ?: trace_settings.strsize;
	env->scratch_room =
		source->scratch_room ?:
			sizeof(struct hit) + USDT_ARGS_MAX * ITEM_SIZE(max(env->text_max, 8));
	/* A string's read may write two bytes past the limit. Slots do not share cache lines. */
	slot_size =
		(sizeof(struct scratch) + env->scratch_room + ITEM_SIZE(env->text_max + 2) + 63) &
		~63U;
	env->scratch_slots = SCRATCH_SLOTS_MAX;
	while (env->scratch_slots > SCRATCH_SLOTS_MIN &&
	       (u64)env->scratch_slots * slot_size > SCRATCH_POOL_BYTES)
		env->scratch_slots /= 2;
	return bpf_map__set_value_size(map, slot_size) ?:
		       bpf_map__set_max_entries(map, env->scratch_slots);
}

/* Both are fixed when a program is loaded. */
static int prepare_uprobes(struct bpf_object *object, bool may_sleep)
{
	struct bpf_program *program;
	int err = 0;

	bpf_object__for_each_program(program, object) {
		if (err || bpf_program__type(program) != BPF_PROG_TYPE_KPROBE)
			continue;
		if (may_sleep)
			err = bpf_program__set_flags(program,
						     bpf_program__flags(program) | BPF_F_SLEEPABLE);
		if (!err && feature_present(FEATURE_UPROBE_MULTI))
			err = bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
	}
	return err;
}

const struct source *sources_stack_taker(void)
{
	sources_for_each(source) {
		if (source->takes_stacks && source->takes_stacks())
			return source;
	}
	return NULL;
}

static int prepare_skeleton(const struct source *source, struct bpf_object *object)
{
	const struct source *taker = sources_stack_taker();
	struct env env = { .source = source->id,
			   .stack_source = taker ? taker->id : 0,
			   .wants_stacks = taker != NULL };
	int err = session_share(object, &env) ?: size_scratch(source, object, &env);

	err = err ?: prepare_uprobes(object, !source->never_sleeps);
	return err ?: skeleton_set_constants(object, ".rodata.env", &env, sizeof(env));
}

static void *run_loading(void *data)
{
	struct loading *loading = data;

	loading->err = loading->err ?: bpf_object__load_skeleton(loading->skeleton);
	return NULL;
}

static void begin_loading(struct source *source, bool in_thread)
{
	struct loading *loading = &loadings[source->id];

	if (source->skeleton || loading->is_begun)
		return;
	loading->is_begun = true;
	loading->skeleton = source->open();
	loading->err =
		loading->skeleton ? prepare_skeleton(source, *loading->skeleton->obj) : -errno;
	loading->has_thread =
		in_thread && !pthread_create(&loading->thread, NULL, run_loading, loading);
	if (!loading->has_thread)
		run_loading(loading);
}

/* The caller takes over the skeleton, if there is one. */
static struct loading end_loading(const struct source *source)
{
	struct loading *loading = &loadings[source->id], ended;

	if (loading->has_thread)
		pthread_join(loading->thread, NULL);
	ended = *loading;
	*loading = (struct loading){};
	return ended;
}

void source_begin_loading(struct source *source)
{
	begin_loading(source, true);
}

int source_load(struct source *source)
{
	struct loading loading;
	int err;

	if (source->skeleton)
		return 0;
	begin_loading(source, false);
	loading = end_loading(source);
	err = loading.err ?: bpf_object__attach_skeleton(loading.skeleton);
	if (err) {
		if (loading.skeleton)
			bpf_object__destroy_skeleton(loading.skeleton);
		return fail_load(err, source->name);
	}
	source->skeleton = loading.skeleton;
	log_debug("loaded the BPF programs for %s", source->name);
	return source->loaded ? source->loaded() : 0;
}

static int finish_all_but(const struct source *left)
{
	int err = 0;

	sources_for_each(source) {
		if (!err && source != left && loadings[source->id].is_begun)
			err = source_load(source);
	}
	return err;
}

int sources_finish_loading(void)
{
	return finish_all_but(NULL);
}

int source_program_fd(struct source *source, const char *name)
{
	const struct bpf_program *program;
	int err;

	/* A source's loaded() may build on one that was begun before it. */
	begin_loading(source, false);
	err = finish_all_but(source) ?: source_load(source);
	if (err)
		return err;
	program = bpf_object__find_program_by_name(*source->skeleton->obj, name);
	if (!program || bpf_program__fd(program) < 0)
		return fail(ENOENT, "%s has no loaded program %s; this is a bug", source->name,
			    name);
	return bpf_program__fd(program);
}

static bool takes_tasks(const struct source *source)
{
	return source->task && source->skeleton;
}

void sources_tell_task(pid_t tid, bool is_running)
{
	sources_for_each(source) {
		if (takes_tasks(source))
			source->task(tid, is_running);
	}
}

void sources_tell_process(pid_t pid)
{
	pids_t tids = {};

	sources_for_each(source) {
		if (takes_tasks(source) && !tids.len)
			proc_list_threads(pid, &tids);
	}
	vec_for_each(tid, &tids)
		sources_tell_task(*tid, true);
	vec_free(&tids);
}

void sources_tell_maps(pid_t pid, pid_t parent)
{
	sources_for_each(source) {
		if (source->maps)
			source->maps(pid, parent);
	}
}

void sources_stop(void)
{
	sources_for_each(source) {
		struct bpf_object_skeleton *skeleton =
			source->skeleton ?: end_loading(source).skeleton;

		if (skeleton)
			bpf_object__destroy_skeleton(skeleton);
		source->skeleton = NULL;
		if (source->stop)
			source->stop();
	}
}

bool source_is_always_wanted(void)
{
	return true;
}
