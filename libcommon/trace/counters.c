// SPDX-License-Identifier: MIT
#include "trace/counters.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bpf/include/readings.h"
#include "trace/features.h"
#include "trace/session.h"

#include "counters.skel.h"

#define HARDWARE(name, config)                                                \
	{                                                                     \
		{ name, "count" }, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config \
	}
#define SOFTWARE(name, unit, config)                                       \
	{                                                                  \
		{ name, unit }, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config \
	}

static const struct counter_type types[] = {
	HARDWARE("cycles", CPU_CYCLES),
	HARDWARE("instructions", INSTRUCTIONS),
	HARDWARE("cache-references", CACHE_REFERENCES),
	HARDWARE("cache-misses", CACHE_MISSES),
	HARDWARE("branch-instructions", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-misses", BRANCH_MISSES),
	HARDWARE("bus-cycles", BUS_CYCLES),
	HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND),
	HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND),
	HARDWARE("ref-cycles", REF_CPU_CYCLES),
	SOFTWARE("task-clock", "ns", TASK_CLOCK),
	SOFTWARE("page-faults", "count", PAGE_FAULTS),
	SOFTWARE("context-switches", "count", CONTEXT_SWITCHES),
	SOFTWARE("cpu-migrations", "count", CPU_MIGRATIONS),
};

static struct counters_bpf *skeleton;
static const struct counter_type *chosen[COUNTERS_MAX];
static size_t chosen_count;
static VEC(u32) free_places;
static u32 next_place;

size_t counters_count(void)
{
	return chosen_count;
}

const struct counter_type *counter_at(size_t index)
{
	return chosen[index];
}

int counter_find(const char *name)
{
	for (size_t i = 0; i < chosen_count; i++) {
		if (streq(chosen[i]->metric.name, name))
			return (int)i;
	}
	return -1;
}

static int choose(char *name)
{
	for (char *at = name; (at = strchr(at, '_'));)
		*at = '-';
	array_for_each(type, types) {
		if (!streq(type->metric.name, streq(name, "ref-cpu-cycles") ? "ref-cycles" : name))
			continue;
		if (counter_find(type->metric.name) >= 0)
			return 0;
		if (chosen_count == COUNTERS_MAX)
			return fail_usage("over %d counters are named; give fewer", COUNTERS_MAX);
		chosen[chosen_count++] = type;
		return 0;
	}
	return fail_usage("there is no counter named '%s'; --help lists them", name);
}

int opt_counters(const struct opt *opt __maybe_unused, const char *text)
{
	char *copy = strdup(text), *rest = copy;
	int err = copy ? 0 : fail_memory();

	while (!err && rest)
		err = choose(strsep(&rest, ","));
	free(copy);
	return err;
}

void counters_print_help(void)
{
	printf("\nCounters:");
	array_for_each(type, types)
		printf("%s%s", (type - types) % 4 ? " " : "\n  ", type->metric.name);
	putchar('\n');
}

/* Hardware counts user code only, which keeps the probes' own traps out. Returns a bare errno. */
static int open_event(const struct counter_type *type, pid_t tid)
{
	struct perf_event_attr attr = {
		.type = type->type,
		.size = sizeof(attr),
		.config = type->config,
		.exclude_kernel = type->type == PERF_TYPE_HARDWARE,
		.exclude_hv = type->type == PERF_TYPE_HARDWARE,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/*
 * Some builds of Linux 6.12 lack the helper that tells whether a counter was multiplexed. An older
 * libbpf's own probe does not know the verifier's words for that.
 */
static bool reads_counts_only(void)
{
	static const struct bpf_insn call[] = {
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_perf_event_read_value },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	char log[1024] = "";
	LIBBPF_OPTS(bpf_prog_load_opts, opts, .log_buf = log, .log_size = sizeof(log),
		    .log_level = 1);

	/* It never loads, since the call has no arguments. */
	bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", call, ARRAY_SIZE(call), &opts);
	return strstr(log, "cannot use helper");
}

/* Returns a bare errno. */
static int try_event(const struct counter_type *type)
{
	int fd = type->type == PERF_TYPE_HARDWARE && reads_counts_only() ? -ENOENT :
									   open_event(type, 0);

	return fd < 0 ? fd : close(fd);
}

static int check_available(void)
{
	struct buf names = {};
	size_t missing = 0;
	int err;

	while (missing < chosen_count && !try_event(chosen[missing]))
		missing++;
	if (missing == chosen_count)
		return 0;
	array_for_each(type, types) {
		err = try_event(type);
		if (!err)
			buf_add_item(&names, type->metric.name);
	}
	if (names.len)
		err = fail(ENOENT, "this machine does not count %s; it has %s",
			   chosen[missing]->metric.name, buf_str(&names));
	else
		err = fail(EACCES, "no counter can be opened: %s; %s", strerror(-err),
			   perf_event_remedy(err));
	buf_free(&names);
	return err;
}

static int map_fd(bool is_places)
{
	return bpf_map__fd(is_places ? skeleton->maps.thread_places : skeleton->maps.perf_events);
}

static void release_place(u32 place)
{
	for (u32 i = 0; i < chosen_count; i++)
		bpf_map_delete_elem(map_fd(false), &(u32){ place * COUNTERS_MAX + i });
	if (vec_push(&free_places, place))
		log_warn_once("%s", log_reason());
}

/* The map holds each event, so they take no descriptors. */
static int fill_place(u32 place, pid_t tid)
{
	for (u32 i = 0; i < chosen_count; i++) {
		int fd = open_event(chosen[i], tid);
		int err = fd < 0 ? fd :
				   bpf_map_update_elem(map_fd(false),
						       &(u32){ place * COUNTERS_MAX + i }, &fd,
						       BPF_ANY);

		if (fd >= 0)
			close(fd);
		if (err)
			return err;
	}
	return bpf_map_update_elem(map_fd(true), &tid, &place, BPF_ANY);
}

static void on_task(pid_t tid, bool is_running)
{
	u32 place;
	bool is_known = !bpf_map_lookup_elem(map_fd(true), &tid, &place);
	int err;

	if (is_known && !is_running) {
		bpf_map_delete_elem(map_fd(true), &tid);
		release_place(place);
	}
	if (is_known || !is_running)
		return;
	if (!free_places.len && next_place == COUNTED_THREADS_MAX) {
		log_warn_once("threads past the first %d have no counters", COUNTED_THREADS_MAX);
		return;
	}
	place = free_places.len ? free_places.items[--free_places.len] : next_place++;
	err = fill_place(place, tid);
	if (err)
		release_place(place);
	if (err && err != -ESRCH)
		log_warn_once("cannot open the counters of thread %d: %s", tid, strerror(-err));
}

static struct bpf_object_skeleton *open_skeleton(void)
{
	skeleton = counters_bpf__open();
	counters_source.text_max = max(trace_settings.strsize, 256);
	return skeleton ? skeleton->skeleton : NULL;
}

int counters_share(struct bpf_object *object)
{
	static const char *const names[] = { "perf_events", "thread_places" };
	const bool counts_only = reads_counts_only();
	int err = skeleton_set_constants(object, ".rodata.counters", &counts_only,
					 sizeof(counts_only));

	for (size_t i = 0; !err && i < ARRAY_SIZE(names); i++) {
		err = bpf_map__reuse_fd(bpf_object__find_map_by_name(object, names[i]), map_fd(i));
	}
	return err;
}

/* Of two programs on one instruction, the kernel runs the one that was attached later first. */
int counters_prepare_site(struct module *module, const struct pick *pick)
{
	struct pick touch = *pick;
	bool reads_memory = false;

	array_for_each(fetch, pick->spec.fetches)
		reads_memory |=
			fetch->type == ITEM_TEXT ||
			(fetch->operand.kind == OPERAND_MEMORY &&
			 fetch->operand.base != REGISTER_SP && fetch->operand.base != REGISTER_FP);
	touch.program = "touch_arguments";
	return chosen_count && reads_memory ? site_add(module, &counters_source, &touch) : 0;
}

static bool is_wanted(void)
{
	return chosen_count;
}

static void stop(void)
{
	vec_free(&free_places);
	free(skeleton);
}

struct source counters_source = {
	.name = "counters",
	.open = open_skeleton,
	.loaded = check_available,
	.is_wanted = is_wanted,
	.task = on_task,
	.stop = stop,
	.is_internal = true,
};
