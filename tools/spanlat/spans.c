// SPDX-License-Identifier: MIT
#include "spans.h"

#include <stdio.h>

#include "functions.h"
#include "kinds.h"
#include "open.h"
#include "options.h"
#include "probes.h"
#include "report.h"
#include "report/output.h"
#include "report/perfetto.h"
#include "report/totals.h"
#include "bpf/spanlat/spanlat.h"
#include "stack/stack.h"
#include "trace/counters.h"
#include "trace/kernel_hist.h"
#include "trace/session.h"
#include "util/clock.h"

#include "spanlat.skel.h"
#include "spanlat_counted.skel.h"
#include "spanlat_records.skel.h"

#define SERIES_LIMIT 500
#define SWEEP_PERIOD NS_PER_SEC

static void *variant; /* the generated struct of the skeleton in use */
static struct bpf_map *open_spans, *seats;

static int take_cell(u32 tag, const struct value *items, u8 metric, const struct cell_count *cell)
{
	const struct kind *kind = kind_of_tag(tag);
	struct value name = kind->label ? value_text(kind->label) : *items++;

	return report_add(&name, items, metric, cell);
}

static struct tally tally = { .tag_limit = KINDS_MAX, .take = take_cell };

static void set_names(struct span_setup *setup)
{
	setup->name_count = options.names.len;
	for (size_t i = 0; i < options.names.len; i++) {
		snprintf(setup->names[i].text, GLOB_SIZE, "%s", options.names.items[i]);
		setup->names[i].has_wildcards = true;
	}
}

/* The kernel takes 16 bytes for each that may be open, at once. */
static u32 open_spans_limit(void)
{
	bool is_plain = !arg_is_given(&options.ids[0]) && !options.functions.len &&
			!options_want_arguments() && !counters_count();

	return is_plain ? OPEN_IN_THREADS_MAX : OPEN_SPANS_MAX;
}

/* Scratch holds a key twice over, or an open span, or a record; and after those, an ending. */
static int size_maps(struct span_setup *setup)
{
	bool has_by = arg_is_given(&options.by);
	u32 open_size = sizeof(struct open_span) + setup->counter_count * sizeof(struct reading);

	vec_for_each(arg, &options.args)
		setup->args_size += arg_item_size(arg);
	tally.items_size = ITEM_SIZE(SPAN_NAME_MAX) + (has_by ? arg_item_size(&options.by) : 0);
	tally.series_limit = SERIES_LIMIT / (1 + (setup->counter_count + 1) / 2);
	tally.has_many_cells = has_by || setup->counter_count;
	span_source.text_max = max(trace_settings.strsize, SPAN_NAME_MAX);
	setup->ending_at = max(2 * tally_key_size(&tally), SPAN_ARGS_AT_MAX + setup->args_size);
	span_source.scratch_room =
		setup->ending_at + (setup->counter_count ? sizeof(struct ending) : 0);
	return bpf_map__set_max_entries(open_spans, open_spans_limit()) ?:
		       bpf_map__set_value_size(open_spans, open_size + setup->args_size);
}

static u64 shortest_sent(void)
{
	return output.timeline && output.slower == SLOWER_UNSET ? 0 : output.slower;
}

#define OPEN_VARIANT(name) \
	((variant = name##_bpf__open()) ? ((struct name##_bpf *)variant)->skeleton : NULL)

static struct bpf_object_skeleton *open_variant(void)
{
	span_source.never_sleeps = counters_count();
	if (counters_count())
		return OPEN_VARIANT(spanlat_counted);
	if (shortest_sent() != SLOWER_UNSET)
		return OPEN_VARIANT(spanlat_records);
	return OPEN_VARIANT(spanlat);
}

static struct bpf_object_skeleton *open_skeleton(void)
{
	static struct span_setup setup;
	struct bpf_object_skeleton *skeleton = open_variant();
	struct bpf_object *object = skeleton ? *skeleton->obj : NULL;
	int err;

	if (!object)
		return NULL;
	open_spans = bpf_object__find_map_by_name(object, "open_spans");
	seats = bpf_object__find_map_by_name(object, "seats");
	setup = (struct span_setup){ .slower = shortest_sent(),
				     .counter_count = counters_count(),
				     .task_clock = counter_find("task-clock") };
	set_names(&setup);
	err = size_maps(&setup) ?: tally_prepare(&tally, object);
	err = err ?: skeleton_set_constants(object, ".rodata.setup", &setup, sizeof(setup));
	errno = -(err ?: counters_count() ? counters_share(object) : 0);
	return errno ? NULL : skeleton;
}

static int pick(struct module *module, struct binary *binary)
{
	return (options.functions.len ? functions_pick : probes_pick)(module, binary);
}

static void on_record(const struct record *record, size_t size, const struct site *site)
{
	const struct span_record *span = (const struct span_record *)record;
	const struct kind *kind = kind_of_tag(site->tag);
	struct value items[1 + USDT_ARGS_MAX], args[USDT_ARGS_MAX];
	const struct value *next = items;
	struct value name;

	items_read(span->items, size - sizeof(*span), items, ARRAY_SIZE(items));
	name = kind->label ? value_text(kind->label) : *next++;
	for (u32 at_end = 0; at_end <= 1; at_end++) {
		for (size_t i = 0; i < options.args.len; i++) {
			if ((kind->args_at_end >> i & 1) == at_end)
				args[i] = value_named(options.args.items[i].name, *next++);
		}
	}
	perfetto_add(&(struct slice_of_time){
		.category = "span",
		.name = { name },
		.origin = &record->origin,
		.start = record->origin.time - span->duration,
		.duration = span->duration,
		.overlaps = site->role & SPAN_ANY_THREAD,
		.details = options.args.len ? value_dict(args, options.args.len) : (struct value){},
	});
	if (output.slower == SLOWER_UNSET)
		return;
	stack_attach(record->origin.tid, record->origin.time);
	report_span(&record->origin, &name, span->duration, &span->gains, args);
}

static int tick(u64 horizon __maybe_unused)
{
	static u64 swept_at, lost_then;
	u64 now = clock_now();
	int err = tally_tick(&tally);

	if (err || (totals.lost == lost_then && now - swept_at < SWEEP_PERIOD))
		return err;
	swept_at = now;
	lost_then = totals.lost; /* a full table is one cause */
	return open_spans_sweep(open_spans);
}

static int finish(void)
{
	return open_spans_abandon(open_spans, seats);
}

static int report(const struct period *period)
{
	return tally_collect(&tally) ?: report_histograms(period);
}

static void stop(void)
{
	tally_free(&tally);
	report_free();
	probes_free();
	kinds_free();
	free(variant);
}

struct source span_source = {
	.name = "spans",
	.open = open_skeleton,
	.pick = pick,
	.record = on_record,
	.tick = tick,
	.finish = finish,
	.report = report,
	.stop = stop,
	.loads_early = true,
};
