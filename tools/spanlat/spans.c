// SPDX-License-Identifier: MIT
#include "spans.h"

#include <stdio.h>

#include "kinds.h"
#include "open.h"
#include "options.h"
#include "probes.h"
#include "report.h"
#include "report/output.h"
#include "report/totals.h"
#include "spanlat.h"
#include "trace/kernel_hist.h"
#include "trace/session.h"
#include "util/clock.h"

#include "spanlat.skel.h"

#define SERIES_LIMIT 500
#define SWEEP_PERIOD NS_PER_SEC

static struct spanlat_bpf *skeleton;

static int take_cell(u32 tag, const struct value *items, u8 metric,
		     const struct cell_count *counted)
{
	const struct kind *kind = kind_of_tag(tag);
	struct value name = kind->label ? value_text(kind->label) : *items++;

	return report_add(&name, items, metric, counted);
}

static struct tally tally = { .series_limit = SERIES_LIMIT,
			      .tag_limit = KINDS_MAX,
			      .take = take_cell };

static void set_names(struct span_setup *setup)
{
	setup->name_count = options.names.len;
	for (size_t i = 0; i < options.names.len; i++) {
		snprintf(setup->names[i].text, GLOB_SIZE, "%s", options.names.items[i]);
		setup->names[i].has_wildcards = true;
	}
}

/* Scratch holds a key twice over, or an open span, or a record with both ends' arguments. */
static int size_maps(struct span_setup *setup)
{
	vec_for_each(arg, &options.args)
		setup->args_size += arg_item_size(arg);
	tally.items_size = ITEM_SIZE(SPAN_NAME_MAX) +
			   (arg_is_given(&options.by) ? arg_item_size(&options.by) : 0);
	tally.cell_limit = arg_is_given(&options.by) ? 1 << 17 : 1 << 15;
	span_source.text_max = max(trace_settings.strsize, SPAN_NAME_MAX);
	span_source.scratch_room =
		max(2 * tally_key_size(&tally), 2 * SPAN_NAME_MAX + setup->args_size);
	return bpf_map__set_value_size(skeleton->maps.open_spans, sizeof(struct open_span) + setup->args_size) ?:
		       tally_prepare(&tally, skeleton->obj);
}

static struct bpf_object_skeleton *open_skeleton(void)
{
	struct span_setup *setup;

	skeleton = spanlat_bpf__open();
	if (!skeleton)
		return NULL;
	setup = &skeleton->rodata->setup;
	setup->slower = output.slower;
	set_names(setup);
	errno = -size_maps(setup);
	return errno ? NULL : skeleton->skeleton;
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
	report_span(&record->origin, &name, span->duration, args);
}

static int tick(u64 horizon __maybe_unused)
{
	static u64 swept_at;
	u64 now = clock_now();
	int err = tally_tick(&tally);

	if (err || (!skeleton->bss->is_full && now - swept_at < SWEEP_PERIOD))
		return err;
	swept_at = now;
	skeleton->bss->is_full = false;
	return open_spans_sweep(skeleton->maps.open_spans);
}

static int finish(void)
{
	return open_spans_abandon(skeleton->maps.open_spans);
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
	free(skeleton);
}

struct source span_source = {
	.name = "spans",
	.open = open_skeleton,
	.pick = probes_pick,
	.record = on_record,
	.tick = tick,
	.finish = finish,
	.report = report,
	.stop = stop,
};
