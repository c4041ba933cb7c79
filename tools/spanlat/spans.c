// SPDX-License-Identifier: MIT
/* Sets up the BPF program that times spans, and passes its cells and records to the report. */
#include "spans.h"

#include <stdio.h>

#include "functions.h"
#include "open.h"
#include "options.h"
#include "probes.h"
#include "report/output.h"
#include "report/totals.h"
#include "trace/kernel_hist.h"

#include "spanlat.skel.h"
#include "spanlat_counted.skel.h"

struct spans {
	struct producer producer;
	struct report *report;
	struct span_why *why; /* or NULL */
	struct tally *tally;
	struct open_spans open;
	struct kinds kinds;
	struct probes probes;
	struct functions functions;
};

static int take_cell(void *context, u32 tag, const struct value *items, u8 metric,
		     const struct cell_count *cell)
{
	struct spans *spans = context;
	const struct kind *kind = spans->kinds.tags.entries.items[tag];
	struct value name = kind->label ? value_text(kind->label) : *items++;

	return report_add(spans->report, &name, items, metric, cell);
}

static void set_names(struct span_setup *setup)
{
	setup->name_count = options.names.len;
	for (size_t i = 0; i < options.names.len; i++) {
		snprintf(setup->names[i].text, GLOB_SIZE, "%s", options.names.items[i]);
		setup->names[i].has_wildcards = true;
	}
}

/* The kernel allocates 16 bytes up front for each span that may be open. */
static u32 open_spans_limit(void)
{
	bool is_plain = !arg_is_given(&options.ids[0]) && !options.functions.len &&
			!options_want_arguments() && !counter_count;

	return is_plain ? OPEN_IN_THREADS_MAX : OPEN_SPANS_MAX;
}

static void *open_variant(void *context __maybe_unused)
{
	return counter_count ? (void *)spanlat_counted_bpf__open() : spanlat_bpf__open();
}

static int prepare(void *context, struct bpf_object *object)
{
	struct spans *spans = context;
	struct counters *counters = spans->kinds.counters;
	bool sends_all = options.why || (output.timeline && output.slower == SLOWER_UNSET);
	struct span_setup setup = { .slower = sends_all ? 0 : output.slower,
				    .stacks_from = options.wants_stacks ? output.slower : ~0ULL,
				    .sends_starts = options.why,
				    .counter_count = counter_count,
				    .task_clock = counter_find("task-clock") };
	u32 open_size = sizeof(struct open_span) + setup.counter_count * sizeof(struct reading);
	int err;

	set_names(&setup);
	vec_for_each(arg, &options.args)
		setup.args_size += arg_item_size(arg);
	/* A scratch slot holds two keys, an open span or a record; and after that, an ending. */
	setup.ending_at = max(2 * tally_key_size(spans->tally), SPAN_ARGS_AT_MAX + setup.args_size);
	spans->producer.scratch_room = setup.ending_at + (counters ? sizeof(struct ending) : 0);
	err = open_spans_prepare(&spans->open, object, open_spans_limit(),
				 open_size + setup.args_size);
	err = err ?: tally_prepare(spans->tally, object);
	err = err ?: skeleton_set_constants(object, ".rodata.setup", &setup, sizeof(setup));
	return err ?: counters ? counters_share(counters, object) : 0;
}

static int pick(void *context, struct binary *binary)
{
	struct spans *spans = context;

	return options.functions.len ? functions_pick(&spans->functions, binary) :
				       probes_pick(&spans->probes, binary);
}

int spans_check_found(void *context)
{
	struct spans *spans = context;

	return options.functions.len ? functions_check_found(&spans->functions) :
				       probes_check_found(&spans->probes);
}

static void on_record(void *context, const struct record *record, size_t size,
		      const struct site *site)
{
	const struct span_record *sent = (const struct span_record *)record;
	struct spans *spans = context;
	const struct kind *kind = spans->kinds.tags.entries.items[site->tag];
	struct value items[1 + USDT_ARGS_MAX];
	const struct value *next = items;
	bool is_end = site->role & SPAN_END;
	struct span span = {
		.operation = { &span_type, record->origin, record->origin.time - sent->duration,
			       is_end ? record->origin.time : 0,
			       is_end ? OUTCOME_COMPLETE : OUTCOME_OPEN,
			       .overlaps = site->role & SPAN_ANY_THREAD },
		.gains = sent->gains,
	};

	items_read(sent->items, size - sizeof(*sent), items, ARRAY_SIZE(items));
	span.name = kind->label ? value_text(kind->label) : *next++;
	for (u32 at_end = 0; at_end <= 1; at_end++) {
		for (size_t i = 0; i < options.args.len; i++) {
			if ((kind->args_at_end >> i & 1) == at_end)
				span.args[i] =
					value_named(options.args.items[i].name,
						    at_end && !is_end ? value_unknown() : *next++);
		}
	}
	if (spans->why)
		(is_end ? span_why_end : span_why_begin)(spans->why, &span, site->tag);
	else
		report_span(spans->report, &span);
}

static int tick(void *context, u64 horizon __maybe_unused)
{
	struct spans *spans = context;
	int err = spans->why ? span_why_sweep(spans->why, &spans->open, false) : 0;

	return err ?: open_spans_sweep(&spans->open);
}

static int finish(void *context)
{
	struct spans *spans = context;

	return open_spans_abandon(&spans->open);
}

/* The names of named spans are known only as they fire, so a wrong one cannot fail at the start. */
static void warn_of_silent_names(const struct spans *spans)
{
	vec_for_each(name, &options.stems) {
		if (spans->probes.has_named_spans && !name->matches &&
		    !report_has_span(spans->report, name->text))
			log_warn(
				"no span named '%s' ended; run without a name to see those that do",
				name->text);
	}
}

static int before_report(void *context, const struct period *period)
{
	struct spans *spans = context;

	if (period->is_last && totals.events)
		warn_of_silent_names(spans);
	if (spans->kinds.has_traps)
		report_note_traps(spans->report,
				  producer_program_fd(&spans->producer, SPAN_PROGRAM));
	return spans->why ? span_why_sweep(spans->why, &spans->open, true) : 0;
}

static void free_spans(void *context)
{
	struct spans *spans = context;

	map_free(&spans->probes.pairs_seen);
	map_free(&spans->functions.names);
	free(spans->functions.rejection);
	tags_free(&spans->kinds.tags);
}

static struct tally *add_tally(struct session *session, struct spans *spans)
{
	bool has_by = arg_is_given(&options.by);
	const struct tally_settings settings = {
		.items_size = ITEM_SIZE(SPAN_NAME_MAX) + (has_by ? arg_item_size(&options.by) : 0),
		.series_limit = REPORT_KEYS_MAX,
		.tag_limit = KINDS_MAX,
		.has_many_cells = has_by || counter_count,
		.holder = "open_spans",
		.holder_offset = offsetof(struct open_span, series),
		.cache = "known_names",
		.take = take_cell,
		.context = spans,
	};

	return tally_new(session, &settings);
}

struct spans *spans_new(struct session *session, struct report *report, struct span_why *why,
			struct counters *counters)
{
	static const struct producer_type programs = { "spans", open_variant, prepare,
						       counters_check, pick };
	static const struct consumer_type type = { .record = on_record,
						   .tick = tick,
						   .finish = finish,
						   .report = before_report,
						   .free = free_spans };
	struct spans *spans = consumer_new(session, &type, sizeof(*spans));

	if (!spans)
		return NULL;
	spans->producer =
		(struct producer){ &programs, spans, .loads_early = true,
				   .never_sleeps = counters != NULL,
				   .text_max = max(trace_settings.strsize, SPAN_NAME_MAX) };
	spans->report = report;
	spans->why = why;
	spans->tally = add_tally(session, spans);
	spans->kinds = (struct kinds){ &spans->producer, counters };
	spans->probes.kinds = spans->functions.kinds = &spans->kinds;
	producer_add(session, &spans->producer);
	return spans;
}
