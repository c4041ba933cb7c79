// SPDX-License-Identifier: MIT
/*
 * Under --why the BPF program sends a record at both ends of every span. The first tells which
 * worker began it, and so whether the span had that worker to itself.
 */
#include "why.h"

#include "cause/annotation.h"
#include "cause/part.h"
#include "cause/timeline.h"
#include "cause/verdict.h"
#include "options.h"
#include "report/metrics.h"
#include "report/output.h"
#include "report/row.h"
#include "report/totals.h"
#include "trace/batch.h"
#include "trace/process.h"
#include "traffic/exchanges.h"
#include "util/clock.h"

#define BEGUN_MAX 32768 /* past this, the oldest is forgotten, and is `shared` if it ends */
#define SWEEP_PERIOD NS_PER_SEC

struct span_why {
	struct report *report;
	struct why *engine;
	struct timeline *timeline;
	struct series_set causes; /* each series has a struct causes */
	struct map begun;	  /* by struct begun_key, the oldest first */
	struct map workers;	  /* the list of each worker's open spans that may overlap */
	u64 swept_at;
};

struct begun_key {
	u32 pid, tag;
	u64 start;
};

struct begun {
	struct span *span;
	struct list link; /* among its worker's */
	u32 misses;	  /* sweeps in a row that did not find it in the kernel */
};

static struct begun_key key_of(const struct span *span, u32 tag)
{
	return (struct begun_key){ span->operation.origin.pid, tag, span->operation.start };
}

static void remove_begun(struct span_why *why, struct begun *begun)
{
	struct list *neighbour = begun->link.next;

	list_remove(&begun->link);
	/* A link that is left alone is the list's head. */
	if (neighbour != &begun->link && list_is_empty(neighbour))
		map_remove(&why->workers, neighbour);
	operation_free(&begun->span->operation);
	map_remove(&why->begun, begun);
}

static struct worker *note_worker(struct span_why *why, const struct origin *origin,
				  struct worker_id *id)
{
	struct worker *worker = history_running(why_jobs(why->engine)->history, origin);

	if (worker) {
		worker->ran_at = max(worker->ran_at, origin->time);
		*id = worker->id;
	}
	return worker;
}

void span_why_begin(struct span_why *why, struct span *span, u32 tag)
{
	const struct begun_key key = key_of(span, tag);
	struct worker_id *id = &span->operation.trail.first;
	struct begun *begun = NULL;
	struct list *others = NULL;

	if (why->begun.len == BEGUN_MAX)
		remove_begun(why, map_oldest(&why->begun));
	note_worker(why, &span->operation.origin, id);
	if (!map_find(&why->begun, &key, sizeof(key)))
		begun = map_add(&why->begun, &key, sizeof(key), sizeof(*begun));
	if (!begun)
		return;
	begun->span = (struct span *)operation_copy(&span->operation);
	list_init(&begun->link);
	if (!begun->span)
		map_remove(&why->begun, begun);
	else if (span->operation.overlaps)
		others = map_ensure(&why->workers, id, sizeof(*id), sizeof(*others));
	if (others && !others->next)
		list_init(others);
	if (others)
		list_append(others, &begun->link);
}

void span_why_end(struct span_why *why, struct span *span, u32 tag)
{
	const struct begun_key key = key_of(span, tag);
	struct begun *begun = map_find(&why->begun, &key, sizeof(key));
	struct trail *trail = &span->operation.trail;
	struct worker *worker = note_worker(why, &span->operation.origin, &trail->last);
	const struct list *open = map_find(&why->workers, &trail->last, sizeof(trail->last));

	trail->first = thread_id(key.pid, 0); /* unless its beginning is known: some other worker */
	if (begun) {
		trail->first = begun->span->operation.trail.first;
		/* A worker whose spans overlap without nesting runs coroutines or callbacks. */
		if (worker && open && worker_id_equals(trail->first, trail->last))
			worker->is_loop |=
				!list_is_empty(&begun->link) && open->prev != &begun->link;
		remove_begun(why, begun);
	}
	timeline_take(why->timeline, &span->operation);
}

static int note_found(const void *key, const void *value, void *context)
{
	const struct span_key *found = key;
	const struct begun_key wanted = { found->pid, found->kind,
					  ((const struct open_span *)value)->start };
	struct begun *begun =
		map_find(&((struct span_why *)context)->begun, &wanted, sizeof(wanted));

	if (begun)
		begun->misses = 0;
	return 0;
}

/* A span that is missing once may have just ended, with its record still to come. */
int span_why_sweep(struct span_why *why, const struct open_spans *kernel, bool is_forced)
{
	u64 now = clock_now();
	bool is_due = now - why->swept_at >= SWEEP_PERIOD;

	if (!why->begun.len || !(is_due || is_forced))
		return 0;
	why->swept_at = now;
	map_for_each(struct begun, begun, &why->begun) {
		if (begun->misses++ && is_due)
			remove_begun(why, begun);
	}
	return (int)min(batch_walk(kernel->table, note_found, why), 0L);
}

static struct series *series_of(struct span_why *why, const struct span *span)
{
	struct value key[] = { value_named("span", span->name), {} };
	bool has_by = arg_is_given(&options.by);

	if (has_by)
		key[1] = value_named("by", span->args[options.by_index]);
	return series_get(&why->causes, key, 1 + has_by, &metric_latency);
}

static void count_parts(const struct series *series, const struct explanation *explanation)
{
	for (enum part part = 0; output.metrics && part < PART_COUNT; part++) {
		const struct value labels[] = { value_named("part", value_text(part_name(part))),
						series->key[0], series->key[1] };

		if (explanation->parts[part])
			metrics_count(FAMILY_SPAN_PARTS, labels, 1 + series->key_count,
				      (double)explanation->parts[part] / NS_PER_SEC);
	}
}

static void take_explained(void *context, const struct operation *operation)
{
	const struct explanation *explanation = operation->explanation;
	struct span_why *why = context;
	struct series *series = series_of(why, (const struct span *)operation);

	report_span(why->report, (const struct span *)operation);
	if (!series || !explanation || hist_add(&series->hist, explanation->latency)) {
		totals.lost++;
		return;
	}
	causes_add(series_extra(series), explanation);
	count_parts(series, explanation);
}

static void report_open(struct span_why *why, const struct span *span, const struct period *period)
{
	struct value age = operation_elapsed(&span->operation, period->end);
	struct stuck stuck = { .count = 1, age.number };
	struct series *series;

	totals.open++;
	totals.had_open = true;
	if (age.number < OVERDUE && !(output.json && period->is_last))
		return;
	stuck.where = why_locate(why->engine, &span->operation, SEEN_OPENING);
	if (output.json) {
		report_open_span(span, period->end, annotate_open(&stuck.where, (struct value){}));
		return;
	}
	series = series_of(why, span);
	if (series)
		causes_add_stuck(series_extra(series), &stuck);
}

static const struct causes *causes_of(const struct series *series)
{
	return series_extra(series);
}

static void merge_causes(struct series *into, struct series *from)
{
	causes_merge(series_extra(into), series_extra(from));
}

static void clear_causes(struct span_why *why)
{
	map_for_each(struct series, series, &why->causes.map)
		causes_free(series_extra(series));
	series_set_free(&why->causes);
}

static int report(void *context, const struct period *period)
{
	static const struct verdict_style style = { "span", "spans", causes_of };
	struct span_why *why = context;
	int err;

	totals.open = 0;
	/* After --max-events, the records that would end most open spans were never read. */
	map_for_each(struct begun, begun, &why->begun) {
		if (!begun->misses && !rows_are_complete())
			report_open(why, begun->span, period);
	}
	/* At the end, all that were left in the kernel's table have been counted as unpaired. */
	totals.unpaired -= period->is_last ? min(totals.open, totals.unpaired) : 0;
	series_trim(&why->causes);
	err = verdict_print(&why->causes, &style, period);
	clear_causes(why);
	return err;
}

static void forget(void *context, struct process *process)
{
	struct span_why *why = context;

	map_for_each(struct begun, begun, &why->begun) {
		if (begun->span->operation.origin.pid == (u32)process->pid)
			remove_begun(why, begun);
	}
}

static void free_why(void *context)
{
	struct span_why *why = context;

	map_for_each(struct begun, begun, &why->begun)
		remove_begun(why, begun);
	map_free(&why->begun);
	map_free(&why->workers);
	clear_causes(why);
}

struct span_why *span_why_new(struct session *session, struct report *spans,
			      struct stack_sink stacks)
{
	static const strings_t no_templates;
	static const struct consumer_type type = { .forget = forget,
						   .report = report,
						   .free = free_why };
	struct span_why *why = consumer_new(session, &type, sizeof(*why));

	if (!why)
		return NULL;
	why->report = spans;
	why->causes = (struct series_set){ .limit = REPORT_KEYS_MAX,
					   .by_total = true,
					   .extra_size = sizeof(struct causes),
					   .merge_extra = merge_causes };
	why->engine = why_new(session, stacks);
	why->timeline =
		timeline_new(session, (struct sink){ take_explained, why }, false, why->engine);
	exchanges_follow(session, why_jobs(why->engine), &no_templates, (struct sink){});
	return why;
}
