// SPDX-License-Identifier: MIT
/* gclat: how long garbage collection stops a program. */
#include "report/format.h"
#include "report/layout.h"
#include "report/output.h"
#include "run/tool.h"
#include "runtime/gc.h"
#include "runtime/stacks.h"

#define WORST_SHOWN 5
#define PROCESSES_SHOWN 10
#define SHARES_MAX 4096

/* How long one process, or one thread, was paused. */
struct share {
	u32 pid;
	u32 tid; /* of a thread that pauses by itself, unless it is the main one; or 0 */
	u64 pauses;
	u64 paused;
};

/* What has been seen since the last report. */
struct gclat {
	struct stacks *stacks; /* NULL without --stack */
	struct series_set histograms;
	struct map shares;		 /* by PID and TID */
	u64 unshared;			 /* pauses for which @shares had no room */
	struct pause worst[WORST_SHOWN]; /* longest first */
};

static bool wants_stacks;

static void note_share(struct gclat *gclat, const struct pause *pause)
{
	const struct origin *origin = &pause->operation.origin;
	bool is_worker = pause->stops_one_thread && origin->tid != origin->pid;
	const u32 key[] = { origin->pid, is_worker ? origin->tid : 0 };
	struct share *share = gclat->shares.len < SHARES_MAX ?
				      map_ensure(&gclat->shares, key, sizeof(key), sizeof(*share)) :
				      map_find(&gclat->shares, key, sizeof(key));

	if (share)
		*share = (struct share){ key[0], key[1], share->pauses + 1,
					 share->paused + pause_duration(pause) };
	else
		gclat->unshared++;
}

static void note_if_worst(struct pause *worst, const struct pause *pause)
{
	size_t at = WORST_SHOWN;

	for (; at && pause_duration(&worst[at - 1]) < pause_duration(pause); at--) {
		if (at < WORST_SHOWN)
			worst[at] = worst[at - 1];
	}
	if (at < WORST_SHOWN)
		worst[at] = *pause;
}

static void on_pause(void *context, const struct operation *operation)
{
	const struct pause *pause = (const struct pause *)operation;
	const struct value key[] = {
		value_named("runtime", value_text(pause->runtime)),
		value_named("kind", value_text(pause->kind)),
	};
	struct gclat *gclat = context;
	struct value stack;

	if (operation->outcome != OUTCOME_COMPLETE)
		return;
	pause_count(pause);
	series_add(&gclat->histograms, key, ARRAY_SIZE(key), pause_duration(pause));
	note_share(gclat, pause);
	note_if_worst(gclat->worst, pause);
	if (pause_duration(pause) < output.slower)
		return;
	stack = stacks_find(gclat->stacks, pause->first_tid, operation->start);
	pause_print(pause, &stack);
}

static void print_kind(void *context __maybe_unused, struct buf *out, const struct series *series)
{
	buf_putc(out, '\n');
	value_put_text(out, &series->key[0]);
	buf_putc(out, ' ');
	value_put_text(out, &series->key[1]);
	buf_puts(out, ": ");
	layout_summary(out, &series->hist, true);
	series_put_log2(out, series, 0);
}

static void print_worst(struct buf *out, const struct pause *worst)
{
	buf_puts(out, "\nLongest pauses:\n");
	for (const struct pause *pause = worst; pause < worst + WORST_SHOWN && pause->runtime;
	     pause++) {
		buf_puts(out, "  ");
		format_time_of_day(out, pause->operation.end);
		buf_printf(out, "  PID %u  %s %s  ", pause->operation.origin.pid, pause->runtime,
			   pause->kind ?: "-");
		format_duration(out, (double)pause_duration(pause));
		buf_putc(out, '\n');
	}
}

static struct share take_largest_share(struct map *shares)
{
	struct share *largest = map_oldest(shares), copy;

	map_for_each(struct share, share, shares)
		largest = share->paused > largest->paused ? share : largest;
	copy = *largest;
	map_remove(shares, largest);
	return copy;
}

/* One line for each process: the pauses of several overlap, so their sum would mean nothing. */
static void print_shares(struct buf *out, struct gclat *gclat, u64 elapsed)
{
	buf_putc(out, '\n');
	for (size_t i = 0; gclat->shares.len && i < PROCESSES_SHOWN; i++) {
		struct share share = take_largest_share(&gclat->shares);

		buf_printf(out, "PID %u%s%.0u paused ", share.pid, share.tid ? " thread " : "",
			   share.tid);
		format_duration(out, (double)share.paused);
		buf_printf(out, " in %llu pause%s: %.2f%% of ", share.pauses, plural(share.pauses),
			   100.0 * (double)share.paused / (double)elapsed);
		format_duration(out, (double)elapsed);
		buf_putc(out, '\n');
	}
	if (gclat->shares.len)
		buf_printf(out, "and %zu more that paused less\n", gclat->shares.len);
	if (gclat->unshared)
		buf_printf(out, "and %llu pause%s of later processes or threads\n", gclat->unshared,
			   plural(gclat->unshared));
}

static int report(void *context, const struct period *period)
{
	struct gclat *gclat = context;
	int err = series_report(&gclat->histograms, period, print_kind, NULL);

	if (!output.json && gclat->shares.len) {
		print_worst(output_buf(), gclat->worst);
		print_shares(output_buf(), gclat, period->end - period->start);
	}
	memset(gclat->worst, 0, sizeof(gclat->worst));
	map_free(&gclat->shares);
	gclat->unshared = 0;
	return err;
}

static void free_gclat(void *context)
{
	struct gclat *gclat = context;

	series_set_free(&gclat->histograms);
	map_free(&gclat->shares);
}

static int configure(struct tool *tool, struct session *session,
		     const strings_t *operands __maybe_unused)
{
	static const struct consumer_type type = { .report = report, .free = free_gclat };
	struct gclat *gclat = consumer_new(session, &type, sizeof(*gclat));

	if (!gclat)
		return fail_memory();
	if (wants_stacks && output.slower == SLOWER_UNSET)
		output.slower = 0; /* stacks are printed with their pauses */
	if (output.max_events && output.slower == SLOWER_UNSET)
		return fail_usage(
			"--max-events counts printed pauses; add --slower TIME, or use --duration");
	gclat->stacks = wants_stacks ? stacks_keep(session) : NULL;
	tool->context = gc_new(session, (struct sink){ on_pause, gclat }, false);
	return 0;
}

static const struct opt options[] = {
	{ 0, "runtime", "NAME", "Look for this runtime only", .parse = opt_runtime },
	OPT_STACK(&wants_stacks),
	{},
};

static struct tool gclat_tool = {
	.manual = {
		.name = "gclat",
		.purpose = "how long garbage collection stops a program",
		.usage = "-p PID [--runtime NAME] [--slower TIME]\n"
			 "[OPTION...] -- COMMAND [ARG...]",
		.examples = "gclat -p 4242\n"
			    "gclat -p 4242 --slower 5ms\n"
			    "gclat -n node -i 10 -m",
	},
	.options = options,
	.abilities = CAN_PRINT_EVENTS | CAN_TIME_EVENTS | CAN_REPORT_INTERVALS | CAN_WRITE_ROWS | CAN_ATTACH_PROBES,
	.configure = configure,
	.buffer_size = 1 << 20,
	.subject = "garbage collection",
	.check_found = gc_check_found,
	.if_costly = "leave out --stack, or keep the run short with -d",
	.why_silent = "the collector did not run, so it is not what makes the program slow",
};

int main(int argc, char **argv)
{
	return tool_main(&gclat_tool, argc, argv);
}
