// SPDX-License-Identifier: MIT
/* The counters that -e can name, and the perf events that count them for each thread. */
#include "trace/counters.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "trace/features.h"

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

const struct counter_type *chosen_counters[COUNTERS_MAX];
size_t counter_count;

/* Each thread has a *slot*: COUNTERS_MAX entries in the map of perf events. */
struct counters {
	struct producer producer;
	struct counters_bpf *bpf;
	bool is_slot_taken[COUNTED_THREADS_MAX];
	bool can_count; /* the maps exist, and the machine has the counters */
};

int counter_find(const char *name)
{
	for (size_t i = 0; i < counter_count; i++) {
		if (streq(chosen_counters[i]->metric.name, name))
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
		if (counter_count == COUNTERS_MAX)
			return fail_usage("over %d counters are named; give fewer", COUNTERS_MAX);
		chosen_counters[counter_count++] = type;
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

int counters_check(void *context __maybe_unused)
{
	struct buf names = {};
	size_t missing = 0;
	int err;

	while (missing < counter_count && !try_event(chosen_counters[missing]))
		missing++;
	if (missing == counter_count)
		return 0;
	array_for_each(type, types) {
		err = try_event(type);
		if (!err)
			buf_add_item(&names, type->metric.name);
	}
	if (names.len)
		err = fail(ENOENT, "this machine does not count %s; it has %s",
			   chosen_counters[missing]->metric.name, buf_str(&names));
	else
		err = fail(EACCES, "no counter can be opened: %s; %s", strerror(-err),
			   perf_event_remedy(err));
	buf_free(&names);
	return err;
}

static void release_slot(struct counters *counters, u32 slot)
{
	int events = bpf_map__fd(counters->bpf->maps.perf_events);

	for (u32 i = 0; i < counter_count; i++)
		bpf_map_delete_elem(events, &(u32){ slot * COUNTERS_MAX + i });
	counters->is_slot_taken[slot] = false;
}

/* The map keeps each event open, so they take no descriptors. */
static int fill_slot(const struct counters *counters, u32 slot, pid_t tid)
{
	int events = bpf_map__fd(counters->bpf->maps.perf_events), err = 0;

	for (u32 i = 0; !err && i < counter_count; i++) {
		int fd = open_event(chosen_counters[i], tid);

		if (fd < 0)
			return fd;
		err = bpf_map_update_elem(events, &(u32){ slot * COUNTERS_MAX + i }, &fd, BPF_ANY);
		close(fd);
	}
	return err;
}

static void on_thread(void *context, pid_t tid, bool is_running)
{
	struct counters *counters = context;
	int slots, err;
	bool is_known, *free_slot;
	u32 slot;

	if (!counters->can_count)
		return;
	slots = bpf_map__fd(counters->bpf->maps.thread_slots);
	is_known = !bpf_map_lookup_elem(slots, &tid, &slot);
	if (is_known && !is_running) {
		bpf_map_delete_elem(slots, &tid);
		release_slot(counters, slot);
	}
	if (is_known || !is_running)
		return;
	free_slot = memchr(counters->is_slot_taken, false, COUNTED_THREADS_MAX);
	if (!free_slot) {
		log_warn_once("threads past the first %d have no counters", COUNTED_THREADS_MAX);
		return;
	}
	*free_slot = true;
	slot = free_slot - counters->is_slot_taken;
	err = fill_slot(counters, slot, tid) ?: bpf_map_update_elem(slots, &tid, &slot, BPF_ANY);
	if (err)
		release_slot(counters, slot);
	if (err && err != -ESRCH)
		log_warn_once("cannot open the counters of thread %d: %s", tid, strerror(-err));
}

static void *open_programs(void *context)
{
	struct counters *counters = context;

	return counters->bpf = counters_bpf__open();
}

struct counters *counters_new(struct session *session)
{
	static const struct producer_type programs = { "counters", open_programs };
	static const struct consumer_type type = { .thread = on_thread };
	struct counters *counters = consumer_new(session, &type, sizeof(*counters));

	if (!counters)
		return NULL;
	counters->producer = (struct producer){ &programs, counters, .is_internal = true,
						.text_max = max(trace_settings.strsize, 256) };
	producer_add(session, &counters->producer);
	return counters;
}

static int share_map(struct bpf_object *object, const struct bpf_map *map)
{
	return bpf_map__reuse_fd(bpf_object__find_map_by_name(object, bpf_map__name(map)),
				 bpf_map__fd(map));
}

int counters_share(struct counters *counters, struct bpf_object *object)
{
	const bool counts_only = reads_counts_only();
	int err = producer_load(&counters->producer);

	counters->can_count = !err && !counters_check(NULL);
	err = err ?: share_map(object, counters->bpf->maps.perf_events);
	err = err ?: share_map(object, counters->bpf->maps.thread_slots);
	return err   ?:
		       skeleton_set_constants(object, ".rodata.counters", &counts_only,
					      sizeof(counts_only));
}

/* Of two programs on one instruction, the kernel runs the one that was attached later first. */
int counters_prefault(struct counters *counters, struct binary *binary, const struct pick *pick)
{
	struct pick touch = *pick;
	bool reads_memory = false;

	array_for_each(fetch, pick->spec.fetches)
		reads_memory |=
			fetch->type == ITEM_TEXT ||
			(fetch->operand.kind == OPERAND_MEMORY &&
			 fetch->operand.base != REGISTER_SP && fetch->operand.base != REGISTER_FP);
	touch.program = "touch_arguments";
	return reads_memory ? site_add(&counters->producer, binary, &touch) : 0;
}
