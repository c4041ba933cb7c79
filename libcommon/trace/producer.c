// SPDX-License-Identifier: MIT
/* Opening, loading and freeing a producer's skeleton. */
#include "trace/producer.h"

#include <unistd.h>

#include "probe/operands.h"
#include "trace/closer.h"
#include "trace/features.h"
#include "trace/uprobe.h"

/* The pool of scratch slots is as large as this allows, within the two limits on their number. */
#define SCRATCH_POOL_BYTES (1 << 20)
#define SCRATCH_SLOTS_MIN 128
#define SCRATCH_SLOTS_MAX 2048

void producer_add(struct session *session, struct producer *producer)
{
	producer->session = session;
	if (vec_push(&session->producers, producer))
		session->is_short_of_memory = true;
}

/* Every struct that bpftool generates begins with this pointer. */
static struct bpf_object_skeleton *skeleton_of(const struct producer *producer)
{
	return *(struct bpf_object_skeleton **)producer->generated;
}

int skeleton_set_constants(struct bpf_object *object, const char *section, const void *data,
			   size_t size)
{
	struct bpf_map *map = bpf_object__find_map_by_name(object, section);

	return map ? bpf_map__set_initial_value(map, data, size) : -ENOENT;
}

static int size_scratch(const struct producer *producer, struct bpf_object *object, struct env *env)
{
	struct bpf_map *map = bpf_object__find_map_by_name(object, "scratches");
	u32 slot_size;

	if (!map)
		return 0;
	env->text_max = producer->text_max ?: trace_settings.strsize;
	env->scratch_room =
		producer->scratch_room ?:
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

/* Whether a program may sleep, and its kind of link, are fixed when it is loaded. */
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

static int open_skeleton(struct producer *producer)
{
	const struct session *session = producer->session;
	struct env env = { .consumer = consumer_id(session, producer->context),
			   .stack_consumer = consumer_id(session, session->stack_taker),
			   .wants_stacks = session->stack_taker != NULL };
	struct bpf_object *object;
	int err;

	producer->generated = producer->type->open(producer->context);
	if (!producer->generated)
		return -errno;
	object = *skeleton_of(producer)->obj;
	err = producer->type->prepare ? producer->type->prepare(producer->context, object) : 0;
	err = err ?: kernel_types_fill(&producer->types, object);
	err = err ?: session_share(session, object, &env);
	err = err ?: size_scratch(producer, object, &env);
	err = err ?: prepare_uprobes(object, !producer->never_sleeps);
	return err ?: skeleton_set_constants(object, ".rodata.env", &env, sizeof(env));
}

static void *verify(void *data)
{
	struct producer *producer = data;

	producer->load_error = bpf_object__load_skeleton(skeleton_of(producer));
	return NULL;
}

/* The verifier is most of a tool's start, so it gets a thread while the processes are searched. */
static void begin_loading(struct producer *producer)
{
	if (producer->state != PRODUCER_CLOSED)
		return;
	producer->state = PRODUCER_VERIFIED;
	producer->load_error = open_skeleton(producer);
	if (producer->load_error)
		return;
	if (pthread_create(&producer->verifier, NULL, verify, producer))
		verify(producer);
	else
		producer->state = PRODUCER_VERIFYING;
}

static void await_verifier(struct producer *producer)
{
	if (producer->state != PRODUCER_VERIFYING)
		return;
	pthread_join(producer->verifier, NULL);
	producer->state = PRODUCER_VERIFIED;
}

int producer_load(struct producer *producer)
{
	const struct producer_type *type = producer->type;

	if (producer_is_loaded(producer))
		return producer->load_error;
	begin_loading(producer);
	await_verifier(producer);
	producer->load_error =
		producer->load_error ?: bpf_object__attach_skeleton(skeleton_of(producer));
	kernel_types_close(&producer->types);
	if (producer->load_error)
		return fail_load(producer->load_error, type->name);
	producer->state = PRODUCER_LOADED;
	log_debug("loaded the BPF programs for %s", type->name);
	producer->load_error = type->loaded ? type->loaded(producer->context) : 0;
	return producer->load_error;
}

void producers_begin_loading(struct session *session)
{
	vec_for_each(producer, &session->producers) {
		if ((*producer)->needs_no_site || (*producer)->loads_early)
			begin_loading(*producer);
	}
}

int producers_finish_loading(struct session *session)
{
	int err = 0;

	vec_for_each(producer, &session->producers) {
		if (!err && (*producer)->state != PRODUCER_CLOSED)
			err = producer_load(*producer);
	}
	return err;
}

int producer_program_fd(struct producer *producer, const char *name)
{
	const struct bpf_program *program;
	int err = producer_load(producer);

	if (err)
		return err;
	program = bpf_object__find_program_by_name(*skeleton_of(producer)->obj, name);
	if (!program || bpf_program__fd(program) < 0)
		return fail(ENOENT, "%s has no loaded program %s; this is a bug",
			    producer->type->name, name);
	return bpf_program__fd(program);
}

/* The last close of a link is the one that waits, so the closer gets a copy of each. */
static void destroy(struct bpf_object_skeleton *skeleton)
{
	for (int i = 0; i < skeleton->prog_cnt; i++) {
		const struct bpf_link *link = *skeleton->progs[i].link;
		int copy = link ? dup(bpf_link__fd(link)) : -1;

		if (copy >= 0)
			closer_add(copy, false);
	}
	bpf_object__destroy_skeleton(skeleton);
}

void producers_free(struct session *session)
{
	vec_for_each(producer, &session->producers) {
		await_verifier(*producer);
		kernel_types_close(&(*producer)->types);
		if ((*producer)->type->closing)
			(*producer)->type->closing((*producer)->context);
		if ((*producer)->generated)
			destroy(skeleton_of(*producer));
		free((*producer)->generated);
	}
	vec_free(&session->producers);
}
