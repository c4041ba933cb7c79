// SPDX-License-Identifier: MIT
/* Prints how busy the target was, and tables of the functions with the most weight. */
#include "profile/summary.h"

#include "report/format.h"
#include "util/clock.h"
#include "util/escape.h"
#include "util/log.h"

#define NAME_WIDTH 54	 /* a row then fits in 80 columns */
#define SAMPLES_LEAST 20 /* the shares of fewer would be noise */
#define SELF_ROWS 10
#define CALLER_ROWS 5

/* Only in C++ and Rust, and after a name: "<module>" and "operator<" are no templates. */
static void put_without_templates(struct buf *out, const struct frame *frame)
{
	const char *name = frame->function;
	size_t from = out->len, depth = 0;

	for (const char *at = name; *at; at++) {
		bool opens =
			*at == '<' && frame->kind == FRAME_NATIVE && at > name && at[-1] != ':';

		if (depth)
			depth += (*at == '<') - (*at == '>' && at[-1] != '-');
		else if (opens && ++depth)
			buf_puts(out, "<…>");
		else
			buf_putc(out, *at);
	}
	if (depth) {
		out->len = from;
		buf_puts(out, name);
	}
}

/* Keeps the end, which tells most: a method follows its package and class. */
static void put_tail(struct buf *out, const char *text, size_t width)
{
	size_t has = utf8_width(text, strlen(text));

	if (has > width) {
		buf_puts(out, "…");
		for (; has >= width || (*text & 0xc0) == 0x80; text++)
			has -= (*text & 0xc0) != 0x80;
	}
	buf_puts(out, text);
}

void summary_put_name(struct buf *out, const struct frame *frame, size_t width)
{
	const char *slash = strrchr(frame->file, '/');
	struct buf function = {}, place = {};

	put_without_templates(&function, frame);
	if (frame->kind == FRAME_KERNEL)
		buf_puts(&place, " [kernel]");
	if (*frame->file) {
		buf_putc(&place, ' ');
		put_tail(&place, slash ? slash + 1 : frame->file, width / 2 - 2);
	}
	if (frame->line)
		buf_printf(&place, ":%u", frame->line);
	put_tail(out, buf_str(&function), width - utf8_width(place.data, place.len));
	buf_add(out, place.data, place.len);
	buf_free(&function);
	buf_free(&place);
}

static double percent(const struct profile *profile, u64 weight)
{
	return 100.0 * (double)weight / (double)profile->root.weight;
}

static void print_row(const struct profile *profile, const struct tally *tally, enum charge way)
{
	const struct charged *charged = &tally->charged[way];
	struct buf amount = {}, name = {};

	if (profile->measure == MEASURE_SAMPLES)
		buf_put_uint(&amount, charged->weight, 1);
	else
		format_duration(&amount, (double)profile_nanoseconds(profile, charged->weight));
	buf_fill(&amount, 0, ' ', 8 - min(utf8_width(amount.data, amount.len), (size_t)8));
	summary_put_name(&name, charged->hottest_line ?: tally->frame, NAME_WIDTH);
	log_line("%6.1f%% %6.1f%% %s  %s", percent(profile, charged->weight),
		 percent(profile, tally->total), buf_str(&amount), buf_str(&name));
	buf_free(&amount);
	buf_free(&name);
}

/* Fills @top, which has room for @most, with the heaviest first. Returns how many there are. */
static size_t find_top(const struct profile *profile, enum charge way, const struct tally **top,
		       size_t most)
{
	size_t count = 0;

	map_for_each(struct tally, tally, &profile->tallies.functions) {
		u64 weight = tally->charged[way].weight;
		size_t at = count;

		for (; at && top[at - 1]->charged[way].weight < weight; at--) {
			if (at < most)
				top[at] = top[at - 1];
		}
		if (weight && at < most) {
			top[at] = tally;
			count = min(count + 1, most);
		}
	}
	return count;
}

static void print_tables(const struct profile *profile)
{
	const char *amount = profile->measure == MEASURE_SAMPLES ? "SAMPLES" : "TIME";
	const struct tally *top[SELF_ROWS];
	size_t count = find_top(profile, CHARGE_SELF, top, SELF_ROWS);
	u64 moved = 0;

	log_line("%7s %7s %8s  %s", "SELF", "TOTAL", amount, "FUNCTION AND HOTTEST LINE");
	for (size_t i = 0; i < count; i++)
		print_row(profile, top[i], CHARGE_SELF);

	count = find_top(profile, CHARGE_CALLER, top, CALLER_ROWS);
	for (size_t i = 0; i < count; i++)
		moved +=
			top[i]->charged[CHARGE_CALLER].weight - top[i]->charged[CHARGE_SELF].weight;
	if (percent(profile, moved) < 5)
		return; /* it would repeat the first table */
	log_line("%7s %7s %8s  %s", "CALLER", "TOTAL", amount,
		 "FUNCTION, WITH ITS RUNTIME AND KERNEL TIME");
	for (size_t i = 0; i < count; i++)
		print_row(profile, top[i], CHARGE_CALLER);
}

static void print_activity(const struct profile *profile, u64 weight)
{
	double time = (double)profile_nanoseconds(profile, weight);
	double share = time / (double)max(profile->duration, 1ULL);
	struct buf spent = {}, passed = {};

	format_duration(&spent, time);
	format_duration(&passed, (double)profile->duration);
	if (profile->requests)
		log_line("In %s, %llu request%s took %s in all", buf_str(&passed),
			 profile->requests, plural(profile->requests), buf_str(&spent));
	else if (profile->measure != MEASURE_SAMPLES)
		log_line("In %s, threads spent %s %s the CPU: %.1f threads on average",
			 buf_str(&passed), buf_str(&spent),
			 profile->measure == MEASURE_WALL ? "on and off" : "off", share);
	else
		log_line("The target used a CPU for about %s in %s: %.1f%% of one CPU",
			 buf_str(&spent), buf_str(&passed), 100 * share);
	if (profile->measure == MEASURE_SAMPLES && share < 0.5)
		log_line("It was mostly off the CPU; --off-cpu shows what it waited for");
	buf_free(&spent);
	buf_free(&passed);
}

bool summary_print(const struct profile *profile, u64 lost)
{
	u64 weight = profile->root.weight, period = NS_PER_SEC / profile->frequency;
	u64 samples = (profile_nanoseconds(profile, weight) + period / 2) / period;

	if (!weight)
		return false;
	print_activity(profile, weight + (profile->measure == MEASURE_SAMPLES ? lost : 0));
	if (samples < SAMPLES_LEAST) {
		log_line("Too few samples (%llu) to rank functions; run longer%s", samples,
			 profile->requests ? "" : ", or raise -F");
		return false;
	}
	print_tables(profile);
	return true;
}
