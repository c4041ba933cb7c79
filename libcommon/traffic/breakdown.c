// SPDX-License-Identifier: MIT
/* Keeps a series for each key, and merges series when their routes are folded together. */
#include "traffic/breakdown.h"

#include "cause/part.h"
#include "cause/verdict.h"
#include "report/format.h"
#include "report/metrics.h"
#include "report/output.h"
#include "report/totals.h"
#include "util/clock.h"

#define HOLD_TIME NS_PER_SEC	      /* with --metrics */
#define AGE_PERIOD (1100 * NS_PER_MS) /* the same; reports that come each second forestall it */
#define REFOLD_ROUNDS_MAX 8

struct held_reading {
	struct reading reading;
	u64 since;
	char texts[]; /* its group and name */
};

static const struct metric metric_gc = { "gc", "ns" };

/* Valid until the next call. Sets @is_steady unless it is NULL. */
static struct value fold(struct breakdown *breakdown, enum role role, struct value route, u64 hits,
			 bool *is_steady)
{
	struct buf *folded = &breakdown->folded;
	int result;

	folded->len = 0;
	result = route_fold(&breakdown->trees[role], folded,
			    (struct slice){ route.text, route.len }, hits);
	if (is_steady)
		*is_steady = result;
	if (result < 0)
		return value_text(SERIES_OTHER);
	return value_unless_empty(folded->data, folded->len, route.cut);
}

static void merge_tallies(struct series *into, struct series *from)
{
	struct key_tally *part = tally_of(from), *sum = tally_of(into);

	if (hist_merge(&sum->gc, &part->gc))
		totals.lost += part->gc.count;
	sum->count += part->count;
	sum->errors += part->errors;
	sum->queue += part->queue;
	sum->latency_with_queue += part->latency_with_queue;
	sum->open += part->open;
	sum->oldest = max(sum->oldest, part->oldest);
	sum->latency_with_gc += part->latency_with_gc;
	hist_clear(&part->gc);
	causes_merge(&sum->causes, &part->causes);
}

static void refold_series(struct breakdown *breakdown, struct series *series)
{
	bool is_server = value_is(&series->key[KEY_ROLE], role_name(ROLE_SERVER));
	struct value key[KEY_COUNT], route = series->key[KEY_NAME];

	if (!route.len || value_is(&route, SERIES_OTHER) || tally_of(series)->is_final)
		return;
	memcpy(key, series->key, sizeof(key));
	key[KEY_NAME] = value_named(
		route.name, fold(breakdown, is_server ? ROLE_SERVER : ROLE_CLIENT, route, 0, NULL));
	series_rekey(&breakdown->set, series, key);
}

/* Merging the routes below a folded segment can make a later segment fold in its turn. */
static void refold(struct breakdown *breakdown)
{
	for (int round = 0; round < REFOLD_ROUNDS_MAX; round++) {
		unsigned int folds =
			breakdown->trees[ROLE_SERVER].folds + breakdown->trees[ROLE_CLIENT].folds;

		if (folds == breakdown->folds_seen)
			return;
		breakdown->folds_seen = folds;
		map_for_each(struct series, series, &breakdown->set.map)
			refold_series(breakdown, series);
	}
}

static void tally_add(struct series *series, const struct reading *reading)
{
	struct key_tally *tally = tally_of(series);

	tally->count++;
	tally->errors += !!reading->failure;
	if (reading->latency.kind != VALUE_DURATION)
		return;
	if (reading->explanation)
		causes_add(&tally->causes, reading->explanation);
	if (reading->queue.kind == VALUE_DURATION) {
		tally->queue += reading->queue.number;
		tally->latency_with_queue += reading->latency.number;
	}
	if (hist_add(&series->hist, reading->latency.number))
		totals.lost++;
	else if (reading->gc.kind == VALUE_DURATION && !hist_add(&tally->gc, reading->gc.number))
		tally->latency_with_gc += reading->latency.number;
}

/* Adds to a counter that has @label as well as those of @key. */
static void count_by(enum family family, struct value label, const struct value *key, double amount)
{
	metrics_count(family,
		      (struct value[]){ label, key[KEY_ROLE], key[KEY_GROUP], key[KEY_NAME] },
		      1 + KEY_COUNT, amount);
}

static void count_part(const struct traffic_type *type, const struct value *key, enum part part,
		       u64 ns)
{
	count_by(type->families.parts, value_named("part", value_text(part_name(part))), key,
		 (double)ns / NS_PER_SEC);
}

static void add_to_metrics(const struct traffic_type *type, const struct value *key,
			   const struct reading *reading)
{
	if (reading->failure)
		count_by(type->families.failed, value_named("reason", value_text(reading->failure)),
			 key, 1);
	if (reading->latency.kind != VALUE_DURATION)
		return;
	metrics_add(type->families.duration, key, KEY_COUNT, reading->latency.number);
	if (!reading->explanation && reading->queue.kind == VALUE_DURATION)
		count_part(type, key, PART_QUEUE, reading->queue.number);
	for (enum part part = 0; reading->explanation && output.metrics && part < PART_COUNT;
	     part++) {
		if (reading->explanation->parts[part])
			count_part(type, key, part, reading->explanation->parts[part]);
	}
}

/* Counts @hits on the reading's route, and fills in @key, which lasts until the next fold(). */
static bool find_key(struct breakdown *breakdown, const struct reading *reading, u64 hits,
		     struct value key[KEY_COUNT])
{
	struct value route = reading->name;
	bool is_steady = true;

	if (!reading->is_final)
		route = fold(breakdown, reading->role, route, hits, &is_steady);
	key[KEY_ROLE] = value_named("role", value_text(role_name(reading->role)));
	key[KEY_GROUP] = value_named(breakdown->type->group.name, reading->group);
	key[KEY_NAME] = value_named(breakdown->type->name.name, route);
	return is_steady;
}

static struct series *find_series(struct breakdown *breakdown, const struct reading *reading,
				  const struct value key[KEY_COUNT])
{
	struct series *series;

	breakdown->set.by_total = breakdown->type->ranks_by_time;
	breakdown->set.extra_size = sizeof(struct key_tally);
	breakdown->set.merge_extra = merge_tallies;
	series = series_get(&breakdown->set, key, KEY_COUNT, &metric_latency);
	if (series)
		tally_of(series)->is_final |= reading->is_final;
	return series;
}

static void count(struct breakdown *breakdown, const struct reading *reading,
		  const struct value key[KEY_COUNT])
{
	struct series *series = find_series(breakdown, reading, key);

	add_to_metrics(breakdown->type, key, reading);
	if (series)
		tally_add(series, reading);
	else
		totals.lost++;
}

static void release_oldest(struct breakdown *breakdown)
{
	struct held_reading *held = map_oldest(&breakdown->held);
	struct value key[KEY_COUNT];

	find_key(breakdown, &held->reading, 0, key);
	count(breakdown, &held->reading, key);
	explanation_release(held->reading.explanation);
	map_remove(&breakdown->held, held);
}

/* Points @value to a copy of its text at @room. */
static void copy_text(struct value *value, char *room)
{
	if (value->len)
		value->text = memcpy(room, value->text, value->len);
}

static bool hold(struct breakdown *breakdown, const struct reading *reading)
{
	size_t size = sizeof(struct held_reading) + reading->group.len + reading->name.len;
	struct held_reading *held =
		map_add(&breakdown->held, &breakdown->held_count, sizeof(u64), size);

	if (!held)
		return false;
	breakdown->held_count++;
	held->reading = *reading;
	explanation_hold(reading->explanation);
	held->since = output.metrics ? clock_now() : 0;
	copy_text(&held->reading.group, held->texts);
	copy_text(&held->reading.name, held->texts + reading->group.len);
	if (breakdown->held.len > READINGS_HELD_MAX)
		release_oldest(breakdown);
	return true;
}

void breakdown_add(struct breakdown *breakdown, const struct reading *reading)
{
	struct value key[KEY_COUNT];

	if (find_key(breakdown, reading, 1, key) || !hold(breakdown, reading))
		count(breakdown, reading, key);
}

/* An open request is a hit each time, so a route that is stuck soon shows under its own name. */
void breakdown_add_open(struct breakdown *breakdown, const struct reading *reading, u64 age)
{
	struct value key[KEY_COUNT];
	struct series *series;

	find_key(breakdown, reading, 1, key);
	series = find_series(breakdown, reading, key);
	if (series) {
		tally_of(series)->open++;
		tally_of(series)->oldest = max(tally_of(series)->oldest, age);
	}
}

void breakdown_add_stuck(struct breakdown *breakdown, const struct reading *reading,
			 const struct stuck *stuck)
{
	struct value key[KEY_COUNT];
	struct series *series;

	find_key(breakdown, reading, 1, key);
	series = find_series(breakdown, reading, key);
	if (series)
		causes_add_stuck(&tally_of(series)->causes, stuck);
}

void breakdown_gauge_open(struct breakdown *breakdown, const struct reading *reading)
{
	struct value key[KEY_COUNT];

	find_key(breakdown, reading, 1, key);
	metrics_count(breakdown->type->families.open, key, KEY_COUNT, 1);
}

static void age_trees(struct breakdown *breakdown)
{
	breakdown->aged_at = clock_now();
	array_for_each(tree, breakdown->trees)
		route_tree_age(tree);
}

void breakdown_tick(struct breakdown *breakdown)
{
	const struct held_reading *held;
	u64 now = clock_now();

	if (!output.metrics)
		return;
	while ((held = map_oldest(&breakdown->held)) && now - held->since >= HOLD_TIME)
		release_oldest(breakdown);
	if (now - breakdown->aged_at >= AGE_PERIOD)
		age_trees(breakdown);
}

void breakdown_settle(struct breakdown *breakdown)
{
	while (breakdown->held.len)
		release_oldest(breakdown);
	refold(breakdown);
	series_trim(&breakdown->set);
}

double key_tally_gc_percent(const struct key_tally *tally)
{
	return tally->gc.sum ? 100 * (double)tally->gc.sum / (double)tally->latency_with_gc : 0;
}

static void print_gc(struct buf *out, const struct traffic_type *type,
		     const struct key_tally *tally)
{
	buf_puts(out, "in GC pauses: ");
	format_duration(out, (double)tally->gc.sum);
	buf_printf(out, ", %.1f%% of the latency of %llu %s; at most ", key_tally_gc_percent(tally),
		   tally->gc.count, traffic_noun(type, tally->gc.count));
	format_duration(out, (double)tally->gc.max);
	buf_puts(out, " of one\n");
}

static void print_total(struct buf *out, const struct traffic_type *type, const struct hist *hist)
{
	buf_printf(out, "%llu %s, ", hist->count, traffic_noun(type, hist->count));
	format_duration(out, (double)hist->sum);
	buf_puts(out, " in all\n");
}

/* The role shows only where it is not the usual one. */
static void print_text(void *context, struct buf *out, const struct series *series)
{
	const struct traffic_type *type = ((const struct breakdown *)context)->type;
	bool is_usual = value_is(&series->key[KEY_ROLE], role_name(type->usual_role));
	const struct key_tally *tally = tally_of(series);

	buf_putc(out, '\n');
	series_put_log2(out, series, is_usual ? KEY_GROUP : KEY_ROLE);
	if (type->ranks_by_time)
		print_total(out, type, &series->hist);
	if (tally->gc.count)
		print_gc(out, type, tally);
}

static int report_gc_as_json(const struct breakdown *breakdown, const struct period *period)
{
	struct series_set set = { .limit = SERIES_UNLIMITED };
	int err = 0;

	map_for_each(struct series, latency, &breakdown->set.map) {
		struct series *series = series_get(&set, latency->key, KEY_COUNT, &metric_gc);

		if (!series || hist_merge(&series->hist, &tally_of(latency)->gc))
			err = fail_memory();
	}
	err = err ?: series_report(&set, period, NULL, NULL);
	series_set_free(&set);
	return err;
}

static const struct causes *causes_of(const struct series *series)
{
	return &tally_of(series)->causes;
}

int breakdown_report_causes(struct breakdown *breakdown, const struct period *period)
{
	const struct traffic_type *type = breakdown->type;
	struct verdict_style style = { type->noun, type->nouns, causes_of,
				       .usual = role_name(type->usual_role) };

	breakdown_settle(breakdown);
	/* What a server asks of others shows among the causes of what it serves. */
	map_for_each(struct series, series, &breakdown->set.map) {
		if (value_is(&series->key[KEY_ROLE], role_name(ROLE_SERVER)))
			style.only = style.usual = role_name(ROLE_SERVER);
	}
	return verdict_print(&breakdown->set, &style, period);
}

int breakdown_report(struct breakdown *breakdown, const struct period *period)
{
	u64 left_out = 0;
	int err;

	breakdown_settle(breakdown);
	map_for_each(struct series, series, &breakdown->set.map)
		left_out += tally_of(series)->count - series->hist.count;
	if (left_out)
		log_warn("left out of the histograms: %llu %s aborted or of unknown latency",
			 left_out, traffic_noun(breakdown->type, left_out));
	err = series_report(&breakdown->set, period, print_text, breakdown);
	if (!err && output.json)
		err = report_gc_as_json(breakdown, period);
	breakdown_clear(breakdown);
	return err;
}

void breakdown_clear(struct breakdown *breakdown)
{
	map_for_each(struct series, series, &breakdown->set.map) {
		hist_clear(&tally_of(series)->gc);
		causes_free(&tally_of(series)->causes);
	}
	series_set_free(&breakdown->set);
	age_trees(breakdown);
}

void breakdown_free(struct breakdown *breakdown)
{
	breakdown_clear(breakdown);
	array_for_each(tree, breakdown->trees)
		route_tree_free(tree);
	map_for_each(struct held_reading, held, &breakdown->held)
		explanation_release(held->reading.explanation);
	map_free(&breakdown->held);
	buf_free(&breakdown->folded);
}
