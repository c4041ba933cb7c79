// SPDX-License-Identifier: MIT
/* JSON has every cause of every key. Text has the few that someone in a hurry should read. */
#include "cause/verdict.h"

#include <math.h>
#include <stdio.h>

#include "cause/part.h"
#include "cause/wording.h"
#include "report/format.h"
#include "report/output.h"
#include "report/row.h"
#include "util/clock.h"
#include "util/escape.h"

#define CAUSES_SHOWN 4
#define STUCK_SHOWN 3
#define SHARE_SHOWN 0.05     /* the least that gets a line */
#define REST_SHOWN 0.10	     /* the same for a part's smaller causes together */
#define TAIL_DIFFERENCE 0.20 /* in the share of some cause, that gives the tail its own lines */
#define TAIL_OPERATIONS_MIN 10
#define TITLE_WIDTH 56
#define INDENT "  "

struct printer {
	const struct verdict_style *style;
	const struct period *period;
	struct cause_lines lines;
	struct cause_members members;
};

static struct value value_share(double share)
{
	return value_float(round(share * 10000) / 10000);
}

static void print_json(struct printer *printer, const struct series *series,
		       const struct cause *cause)
{
	struct buf *out = output_buf();
	const struct value figures[] = {
		value_named("time", value_time(printer->period->end)),
		value_named("key", value_dict(series->key, series->key_count)),
		value_named("total_ns", value_duration(cause->total_ns)),
		value_named("share", value_share(cause->share)),
		value_named("tail_share", value_share(cause->tail_share)),
		value_named("operations", value_uint(cause->operations)),
	};

	cause_describe(&printer->members, cause);
	buf_puts(out, "{\"type\":\"cause\"");
	array_for_each(figure, figures)
		value_put_member(out, figure->name, figure);
	for (size_t i = 0; i < printer->members.count; i++)
		value_put_member(out, printer->members.items[i].name, &printer->members.items[i]);
	buf_puts(out, "}\n");
	output_wait_for_room();
}

static void print_cause(struct printer *printer, const char *amount, const struct cause *cause)
{
	struct buf *out = output_buf();

	cause_word(&printer->lines, amount, cause, printer->style->noun, strlen(INDENT));
	for (size_t i = 0; i < printer->lines.count; i++) {
		size_t from = out->len;

		buf_puts(out, INDENT);
		escape_text(out, printer->lines.lines[i].data, printer->lines.lines[i].len);
		line_fit(out, from, REPORT_WIDTH);
		buf_putc(out, '\n');
	}
}

static void print_causes(struct printer *printer, const ranking_t *ranking)
{
	double rest[PART_COUNT] = {};
	bool was_shown[PART_COUNT] = {};
	char amount[16];

	vec_for_each(cause, ranking) {
		if (cause - ranking->items >= CAUSES_SHOWN || cause->share < SHARE_SHOWN) {
			rest[cause->reason.part] += cause->share;
			continue;
		}
		snprintf(amount, sizeof(amount), "%3.0f%%", 100 * cause->share);
		print_cause(printer, amount, cause);
		was_shown[cause->reason.part] = true;
	}
	for (enum part part = 0; part < PART_COUNT; part++) {
		if (rest[part] >= REST_SHOWN)
			buf_printf(output_buf(), INDENT "%3.0f%%  %-8s in %s places\n",
				   100 * rest[part], part_name(part),
				   was_shown[part] ? "other, smaller" : "several");
	}
}

static int compare_shares(const void *a, const void *b)
{
	return compare_numbers(((const struct cause *)b)->share, ((const struct cause *)a)->share);
}

/* If the slowest tenth has other causes than the rest. Reorders @ranking. */
static void print_tail(struct printer *printer, const struct hist *hist, ranking_t *ranking)
{
	bool differs = false;

	vec_for_each(cause, ranking) {
		differs |= cause->tail_share - cause->share >= TAIL_DIFFERENCE;
		cause->share = cause->tail_share;
	}
	if (!differs || hist->count < TAIL_OPERATIONS_MIN)
		return;
	vec_sort(ranking, compare_shares);
	buf_puts(output_buf(), INDENT "the slowest tenth, from ");
	format_duration(output_buf(), (double)hist_percentile(hist, 900));
	buf_puts(output_buf(), ":\n");
	print_causes(printer, ranking);
}

static void print_fast(const ranking_t *ranking)
{
	double shares[PART_COUNT] = {};
	const char *joint = ": ";

	vec_for_each(cause, ranking)
		shares[cause->reason.part] += cause->share;
	buf_puts(output_buf(), INDENT "fast");
	for (enum part part = 0; part < PART_COUNT; part++) {
		if (shares[part] < REST_SHOWN)
			continue;
		buf_printf(output_buf(), "%s%.0f%% %s", joint, 100 * shares[part], part_name(part));
		joint = ", ";
	}
	buf_putc(output_buf(), '\n');
}

static int compare_stuck(const void *a, const void *b)
{
	return compare_numbers(((const struct stuck *)b)->count, ((const struct stuck *)a)->count);
}

static void print_stuck(struct printer *printer, const struct causes *causes)
{
	struct stuck sorted[STUCK_PLACES_MAX];
	u64 oldest = 0;

	if (!causes->stuck.len)
		return;
	vec_for_each(stuck, &causes->stuck) {
		sorted[stuck - causes->stuck.items] = *stuck;
		oldest = max(oldest, stuck->oldest);
	}
	qsort(sorted, causes->stuck.len, sizeof(*sorted), compare_stuck);
	buf_puts(output_buf(), oldest ? INDENT "still open, for up to " : INDENT "still open");
	if (oldest)
		format_duration(output_buf(), (double)oldest);
	buf_puts(output_buf(), ":\n");
	for (size_t i = 0; i < min(causes->stuck.len, (size_t)STUCK_SHOWN); i++) {
		const struct cause cause = cause_of_whereabouts(&sorted[i].where);
		char amount[24];

		snprintf(amount, sizeof(amount), "%4llu", sorted[i].count);
		print_cause(printer, amount, &cause);
	}
}

static void print_title(const struct printer *printer, const struct series *series)
{
	size_t first = printer->style->usual && value_is(&series->key[0], printer->style->usual);
	const struct hist *hist = &series->hist;
	struct buf *out = output_buf();
	size_t from = out->len;

	for (size_t i = first; i < series->key_count; i++) {
		if (series->key[i].kind == VALUE_UNKNOWN)
			continue;
		buf_puts(out, out->len > from ? " " : "");
		value_put_text(out, &series->key[i]);
	}
	if (out->len == from)
		buf_printf(out, "%s that were not seen being read", printer->style->nouns);
	line_fit(out, from, hist->count ? TITLE_WIDTH : REPORT_WIDTH);
	if (hist->count) {
		buf_printf(out, "   %llu %s, p50 ", hist->count,
			   hist->count == 1 ? printer->style->noun : printer->style->nouns);
		format_duration(out, (double)hist_percentile(hist, 500));
		buf_puts(out, ", p99 ");
		format_duration(out, (double)hist_percentile(hist, 990));
	}
	line_fit(out, from, REPORT_WIDTH);
	buf_putc(out, '\n');
}

static bool is_fast(const struct hist *hist)
{
	return hist->count && hist_percentile(hist, 500) < FAST_MEDIAN_MS * NS_PER_MS &&
	       hist_percentile(hist, 990) < FAST_TAIL_MS * NS_PER_MS;
}

static void print_key(struct printer *printer, const struct series *series)
{
	const struct causes *causes = printer->style->causes_of(series);
	ranking_t ranking = causes_rank(causes);

	if (output.json) {
		vec_for_each(cause, &ranking)
			print_json(printer, series, cause);
	} else {
		print_title(printer, series);
		if (is_fast(&series->hist)) {
			print_fast(&ranking);
		} else {
			print_causes(printer, &ranking);
			print_tail(printer, &series->hist, &ranking);
		}
		print_stuck(printer, causes);
	}
	vec_free(&ranking);
}

struct ranked_key {
	const struct series *series;
	bool is_slow;
	double time; /* that its operations have taken, open ones too */
};

static struct ranked_key rank_key(const struct series *series, const struct verdict_style *style,
				  const struct period *period)
{
	const struct causes *causes = style->causes_of(series);
	struct ranked_key key = { series, !is_fast(&series->hist) || causes->stuck.len,
				  (double)series->hist.sum };

	vec_for_each(stuck, &causes->stuck)
		key.time += (double)stuck->count *
			    (double)(stuck->oldest ?: period->end - period->start);
	return key;
}

static int compare_keys(const void *a, const void *b)
{
	const struct ranked_key *first = a, *second = b;

	return compare_numbers(second->is_slow, first->is_slow)	  ?:
		       compare_numbers(second->time, first->time) ?:
		       series_compare_keys(first->series, second->series);
}

int verdict_print(const struct series_set *set, const struct verdict_style *style,
		  const struct period *period)
{
	struct printer *printer = calloc(1, sizeof(*printer));
	VEC(struct ranked_key) keys = {};
	size_t shown;
	int err = 0;

	if (!printer)
		return fail_memory();
	printer->style = style;
	printer->period = period;
	map_for_each(struct series, series, &set->map) {
		const struct causes *causes = style->causes_of(series);

		if (!err && causes && (causes->count || causes->stuck.len) &&
		    (output.json || !style->only || value_is(&series->key[0], style->only)))
			err = vec_push(&keys, rank_key(series, style, period));
	}
	vec_sort(&keys, compare_keys);
	shown = output.json ? keys.len : min(keys.len, (size_t)VERDICT_KEYS_MAX);
	if (!output.json && shown)
		buf_putc(output_buf(), '\n');
	for (size_t i = 0; i < shown; i++)
		print_key(printer, keys.items[i].series);
	if (shown < keys.len)
		buf_printf(output_buf(), "and %zu more that took less time; --json has all\n",
			   keys.len - shown);
	cause_lines_free(&printer->lines);
	free(printer);
	vec_free(&keys);
	return err;
}
