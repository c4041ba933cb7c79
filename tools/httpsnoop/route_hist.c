// SPDX-License-Identifier: MIT
/* Keeps a series for each route, and merges series when their routes are folded together. */
#include "route_hist.h"

#include "report/format.h"
#include "report/metrics.h"
#include "report/output.h"
#include "report/totals.h"
#include "util/clock.h"

#define HOLD_TIME NS_PER_SEC	      /* with --metrics */
#define AGE_PERIOD (1100 * NS_PER_MS) /* the same; reports that come each second forestall it */
#define REFOLD_ROUNDS_MAX 8

struct held_sample {
	struct route_sample sample;
	u64 since;
	char texts[]; /* its method and route */
};

static const struct metric metric_gc = { "gc", "ns" };

/* Valid until the next call. Sets @is_steady unless it is NULL. */
static struct value fold(struct route_hists *hists, enum role role, struct value route, u64 hits,
			 bool *is_steady)
{
	struct buf *folded = &hists->folded;
	int result;

	folded->len = 0;
	result = route_fold(&hists->trees[role], folded, (struct slice){ route.text, route.len },
			    hits);
	if (is_steady)
		*is_steady = result;
	if (result < 0)
		return value_text(SERIES_OTHER);
	return value_unless_empty(folded->data, folded->len, route.cut);
}

static void merge_tallies(struct series *into, struct series *from)
{
	struct route_tally *part = tally_of(from), *sum = tally_of(into);

	if (hist_merge(&sum->gc, &part->gc))
		totals.lost += part->gc.count;
	sum->requests += part->requests;
	sum->errors += part->errors;
	sum->queue += part->queue;
	sum->latency_with_queue += part->latency_with_queue;
	sum->open += part->open;
	sum->oldest = max(sum->oldest, part->oldest);
	sum->latency_with_gc += part->latency_with_gc;
	hist_clear(&part->gc);
}

static void refold_series(struct route_hists *hists, struct series *series)
{
	bool is_server = value_is(&series->key[KEY_ROLE], role_name(ROLE_SERVER));
	struct value key[KEY_COUNT], route = series->key[KEY_ROUTE];

	if (!route.len || value_is(&route, SERIES_OTHER) || tally_of(series)->is_template)
		return;
	memcpy(key, series->key, sizeof(key));
	key[KEY_ROUTE] = value_named(
		"route", fold(hists, is_server ? ROLE_SERVER : ROLE_CLIENT, route, 0, NULL));
	series_rekey(&hists->set, series, key);
}

/* Merging the routes below a folded segment can make a later segment fold in its turn. */
static void refold(struct route_hists *hists)
{
	for (int round = 0; round < REFOLD_ROUNDS_MAX; round++) {
		unsigned int folds =
			hists->trees[ROLE_SERVER].folds + hists->trees[ROLE_CLIENT].folds;

		if (folds == hists->folds_seen)
			return;
		hists->folds_seen = folds;
		map_for_each(struct series, series, &hists->set.map)
			refold_series(hists, series);
	}
}

static void tally_add(struct series *series, const struct route_sample *sample)
{
	struct route_tally *tally = tally_of(series);

	tally->requests++;
	tally->errors += !!sample->failure;
	if (sample->latency.kind != VALUE_DURATION)
		return;
	if (sample->queue.kind == VALUE_DURATION) {
		tally->queue += sample->queue.number;
		tally->latency_with_queue += sample->latency.number;
	}
	if (hist_add(&series->hist, sample->latency.number))
		totals.lost++;
	else if (sample->gc.kind == VALUE_DURATION && !hist_add(&tally->gc, sample->gc.number))
		tally->latency_with_gc += sample->latency.number;
}

/* Adds to a counter that has @label as well as those of @key. */
static void count_by(enum family family, struct value label, const struct value *key, double amount)
{
	metrics_count(family,
		      (struct value[]){ label, key[KEY_ROLE], key[KEY_METHOD], key[KEY_ROUTE] },
		      1 + KEY_COUNT, amount);
}

static void add_to_metrics(const struct value *key, const struct route_sample *sample)
{
	if (sample->failure)
		count_by(FAMILY_REQUESTS_FAILED, value_named("reason", value_text(sample->failure)),
			 key, 1);
	if (sample->latency.kind != VALUE_DURATION)
		return;
	metrics_add(FAMILY_REQUESTS, key, KEY_COUNT, sample->latency.number);
	if (sample->queue.kind == VALUE_DURATION)
		count_by(FAMILY_REQUEST_PARTS, value_named("part", value_text("queue")), key,
			 (double)sample->queue.number / NS_PER_SEC);
}

/* Counts @hits on the sample's route, and fills in @key, which lasts until the next fold(). */
static bool find_key(struct route_hists *hists, const struct route_sample *sample, u64 hits,
		     struct value key[KEY_COUNT])
{
	struct value route = sample->route;
	bool is_steady = true;

	if (!sample->is_template)
		route = fold(hists, sample->role, route, hits, &is_steady);
	key[KEY_ROLE] = value_named("role", value_text(role_name(sample->role)));
	key[KEY_METHOD] = value_named("method", sample->method);
	key[KEY_ROUTE] = value_named("route", route);
	return is_steady;
}

static struct series *find_series(struct route_hists *hists, const struct route_sample *sample,
				  const struct value key[KEY_COUNT])
{
	struct series *series;

	hists->set.extra_size = sizeof(struct route_tally);
	hists->set.merge_extra = merge_tallies;
	series = series_get(&hists->set, key, KEY_COUNT, &metric_latency);
	if (series)
		tally_of(series)->is_template |= sample->is_template;
	return series;
}

static void count(struct route_hists *hists, const struct route_sample *sample,
		  const struct value key[KEY_COUNT])
{
	struct series *series = find_series(hists, sample, key);

	add_to_metrics(key, sample);
	if (series)
		tally_add(series, sample);
	else
		totals.lost++;
}

static void release_oldest(struct route_hists *hists)
{
	struct held_sample *held = map_oldest(&hists->held);
	struct value key[KEY_COUNT];

	find_key(hists, &held->sample, 0, key);
	count(hists, &held->sample, key);
	map_remove(&hists->held, held);
}

/* Points @value to a copy of its text at @room. */
static void copy_text(struct value *value, char *room)
{
	if (value->len)
		value->text = memcpy(room, value->text, value->len);
}

static bool hold(struct route_hists *hists, const struct route_sample *sample)
{
	size_t size = sizeof(struct held_sample) + sample->method.len + sample->route.len;
	struct held_sample *held = map_add(&hists->held, &hists->held_count, sizeof(u64), size);

	if (!held)
		return false;
	hists->held_count++;
	held->sample = *sample;
	held->since = output.metrics ? clock_now() : 0;
	copy_text(&held->sample.method, held->texts);
	copy_text(&held->sample.route, held->texts + sample->method.len);
	if (hists->held.len > ROUTE_HELD_MAX)
		release_oldest(hists);
	return true;
}

void route_hists_add(struct route_hists *hists, const struct route_sample *sample)
{
	struct value key[KEY_COUNT];

	if (find_key(hists, sample, 1, key) || !hold(hists, sample))
		count(hists, sample, key);
}

/* An open request is a hit each time, so a route that is stuck soon shows under its own name. */
void route_hists_add_open(struct route_hists *hists, const struct route_sample *sample, u64 age)
{
	struct value key[KEY_COUNT];
	struct series *series;

	find_key(hists, sample, 1, key);
	series = find_series(hists, sample, key);
	if (series) {
		tally_of(series)->open++;
		tally_of(series)->oldest = max(tally_of(series)->oldest, age);
	}
}

void route_hists_gauge_open(struct route_hists *hists, const struct route_sample *sample)
{
	struct value key[KEY_COUNT];

	find_key(hists, sample, 1, key);
	metrics_count(FAMILY_REQUESTS_OPEN, key, KEY_COUNT, 1);
}

static void age_trees(struct route_hists *hists)
{
	hists->aged_at = clock_now();
	array_for_each(tree, hists->trees)
		route_tree_age(tree);
}

void route_hists_tick(struct route_hists *hists)
{
	const struct held_sample *held;
	u64 now = clock_now();

	if (!output.metrics)
		return;
	while ((held = map_oldest(&hists->held)) && now - held->since >= HOLD_TIME)
		release_oldest(hists);
	if (now - hists->aged_at >= AGE_PERIOD)
		age_trees(hists);
}

void route_hists_settle(struct route_hists *hists)
{
	while (hists->held.len)
		release_oldest(hists);
	refold(hists);
	series_trim(&hists->set);
}

double route_tally_gc_percent(const struct route_tally *tally)
{
	return tally->gc.sum ? 100 * (double)tally->gc.sum / (double)tally->latency_with_gc : 0;
}

static void print_gc(struct buf *out, const struct route_tally *tally)
{
	buf_puts(out, "in GC pauses: ");
	format_duration(out, (double)tally->gc.sum);
	buf_printf(out, ", %.1f%% of the latency of %llu request%s; at most ",
		   route_tally_gc_percent(tally), tally->gc.count, plural(tally->gc.count));
	format_duration(out, (double)tally->gc.max);
	buf_puts(out, " of one\n");
}

/* The role shows only where it is not the usual one. */
static void print_text(void *context __maybe_unused, struct buf *out, const struct series *series)
{
	bool is_server = value_is(&series->key[KEY_ROLE], role_name(ROLE_SERVER));
	const struct route_tally *tally = tally_of(series);

	buf_putc(out, '\n');
	series_put_log2(out, series, is_server ? KEY_METHOD : KEY_ROLE);
	if (tally->gc.count)
		print_gc(out, tally);
}

static int report_gc_as_json(const struct route_hists *hists, const struct period *period)
{
	struct series_set set = { .limit = SERIES_UNLIMITED };
	int err = 0;

	map_for_each(struct series, route, &hists->set.map) {
		struct series *series = series_get(&set, route->key, KEY_COUNT, &metric_gc);

		if (!series || hist_merge(&series->hist, &tally_of(route)->gc))
			err = fail_memory();
	}
	err = err ?: series_report(&set, period, NULL, NULL);
	series_set_free(&set);
	return err;
}

int route_hists_report(struct route_hists *hists, const struct period *period)
{
	u64 left_out = 0;
	int err;

	route_hists_settle(hists);
	map_for_each(struct series, series, &hists->set.map)
		left_out += tally_of(series)->requests - series->hist.count;
	if (left_out)
		log_warn("left out of the histograms: %llu request%s aborted or of unknown latency",
			 left_out, plural(left_out));
	err = series_report(&hists->set, period, print_text, NULL);
	if (!err && output.json)
		err = report_gc_as_json(hists, period);
	route_hists_clear(hists);
	return err;
}

void route_hists_clear(struct route_hists *hists)
{
	map_for_each(struct series, series, &hists->set.map)
		hist_clear(&tally_of(series)->gc);
	series_set_free(&hists->set);
	age_trees(hists);
}

void route_hists_free(struct route_hists *hists)
{
	route_hists_clear(hists);
	array_for_each(tree, hists->trees)
		route_tree_free(tree);
	map_free(&hists->held);
	buf_free(&hists->folded);
}
