// SPDX-License-Identifier: MIT
/* Keeps a series for each route, and merges series when their routes are folded together. */
#include "route_hist.h"

#include "report/format.h"
#include "report/metrics.h"
#include "report/output.h"
#include "report/totals.h"
#include "util/clock.h"

static const struct metric metric_gc = { "gc", "ns" };

/* Valid until the next call. */
static struct value fold(struct route_hists *hists, enum http_role role, struct value route,
			 u64 hits)
{
	struct buf *folded = &hists->folded;

	folded->len = 0;
	if (route_fold(&hists->trees[role], folded, (struct slice){ route.text, route.len }, hits))
		return value_text(SERIES_OTHER);
	return value_unless_empty(folded->data, folded->len, route.cut);
}

static void clear_series(struct series *series)
{
	hist_clear(&series->hist);
	hist_clear(&tally_of(series)->gc);
	*tally_of(series) = (struct route_tally){};
}

static void move_counts(struct series *from, struct series *to)
{
	struct route_tally *part = tally_of(from), *sum = tally_of(to);

	if (hist_merge(&to->hist, &from->hist) || hist_merge(&sum->gc, &part->gc))
		totals.lost += part->requests;
	sum->requests += part->requests;
	sum->errors += part->errors;
	sum->queue += part->queue;
	sum->latency_with_queue += part->latency_with_queue;
	sum->open += part->open;
	sum->oldest = max(sum->oldest, part->oldest);
	sum->latency_with_gc += part->latency_with_gc;
	clear_series(from);
}

static void refold_series(struct route_hists *hists, enum http_role role, struct series *series)
{
	struct value key[KEY_COUNT];
	struct value route = series->key[KEY_ROUTE];
	struct series *merged;

	memcpy(key, series->key, sizeof(key));
	if (!value_is(&key[KEY_ROLE], http_role_name(role)) || !route.len ||
	    value_is(&key[KEY_ROUTE], SERIES_OTHER) ||
	    map_find(&hists->templates, route.text, route.len))
		return;
	key[KEY_ROUTE] = value_named("route", fold(hists, role, route, 0));
	merged = series_get(&hists->set, key, KEY_COUNT, series->metric);
	if (!merged || merged == series)
		return;
	move_counts(series, merged);
	map_remove(&hists->set.map, series);
}

/* Merging the routes below a folded segment can make a later segment fold in its turn. */
static void refold(struct route_hists *hists, enum http_role role, unsigned int folds_seen)
{
	while (folds_seen != hists->trees[role].folds) {
		folds_seen = hists->trees[role].folds;
		map_for_each(struct series, series, &hists->set.map)
			refold_series(hists, role, series);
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
static struct series *find_series(struct route_hists *hists, const struct route_sample *sample,
				  u64 hits, struct value key[KEY_COUNT])
{
	struct value route = sample->route;
	struct series *series;

	key[KEY_ROLE] = value_named("role", value_text(http_role_name(sample->role)));
	key[KEY_METHOD] = value_named("method", sample->method);
	key[KEY_ROUTE] = value_named(
		"route", sample->is_template ? route : fold(hists, sample->role, route, hits));
	hists->set.extra_size = sizeof(struct route_tally);
	series = series_get(&hists->set, key, KEY_COUNT, &metric_latency);
	if (sample->is_template && series && !value_is(&series->key[KEY_ROUTE], SERIES_OTHER))
		map_ensure(&hists->templates, route.text, route.len, 0);
	return series;
}

void route_hists_add(struct route_hists *hists, const struct route_sample *sample)
{
	unsigned int folds = hists->trees[sample->role].folds;
	struct value key[KEY_COUNT];
	struct series *series = find_series(hists, sample, 1, key);

	add_to_metrics(key, sample);
	if (series)
		tally_add(series, sample);
	else
		totals.lost++;
	refold(hists, sample->role, folds);
}

void route_hists_add_open(struct route_hists *hists, const struct route_sample *sample, u64 age)
{
	unsigned int folds = hists->trees[sample->role].folds;
	struct value key[KEY_COUNT];
	struct series *series = find_series(hists, sample, 0, key);

	if (series) {
		tally_of(series)->open++;
		tally_of(series)->oldest = max(tally_of(series)->oldest, age);
	}
	refold(hists, sample->role, folds);
}

void route_hists_gauge_open(struct route_hists *hists, const struct route_sample *sample)
{
	unsigned int folds = hists->trees[sample->role].folds;
	struct value key[KEY_COUNT];

	find_series(hists, sample, 0, key);
	metrics_count(FAMILY_REQUESTS_OPEN, key, KEY_COUNT, 1);
	refold(hists, sample->role, folds);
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
	bool is_server = value_is(&series->key[KEY_ROLE], http_role_name(HTTP_SERVER));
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
		clear_series(series);
}

void route_hists_free(struct route_hists *hists)
{
	route_hists_clear(hists);
	series_set_free(&hists->set);
	array_for_each(tree, hists->trees)
		route_tree_free(tree);
	map_free(&hists->templates);
	buf_free(&hists->folded);
}
