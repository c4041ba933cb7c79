// SPDX-License-Identifier: MIT
/* gclat: how long garbage collection stops a program. */
#include "gc/gc.h"
#include "report/format.h"
#include "report/layout.h"
#include "report/output.h"
#include "run/tool.h"
#include "stack/stack.h"

#define WORST_SHOWN 5
#define PROCESSES_SHOWN 10
#define SHARES_MAX 4096

struct share {
	u32 pid;
	u32 tid; /* of a thread that pauses by itself, unless it is the main one; or 0 */
	u64 pauses;
	u64 paused;
};

/* Since the last report. */
static struct series_set histograms;
static struct map shares;		/* by PID and TID */
static u64 unshared;			/* pauses for which that had no room */
static struct pause worst[WORST_SHOWN]; /* longest first */

static void note_share(const struct pause *pause)
{
	const struct origin *origin = &pause->origin;
	const u32 key[] = { origin->pid, pause->stops_one_thread && origin->tid != origin->pid ?
						 origin->tid :
						 0 };
	struct share *share = shares.len < SHARES_MAX ?
				      map_ensure(&shares, key, sizeof(key), sizeof(*share)) :
				      map_find(&shares, key, sizeof(key));

	if (share)
		*share = (struct share){ key[0], key[1], share->pauses + 1,
					 share->paused + pause->duration };
	else
		unshared++;
}

static void note_if_worst(const struct pause *pause)
{
	size_t at = WORST_SHOWN;

	for (; at && worst[at - 1].duration < pause->duration; at--) {
		if (at < WORST_SHOWN)
			worst[at] = worst[at - 1];
	}
	if (at < WORST_SHOWN)
		worst[at] = *pause;
}

static void on_pause(const struct pause *pause)
{
	const struct value key[] = {
		value_named("runtime", value_text(pause->runtime)),
		value_named("kind", value_text(pause->kind)),
	};

	series_add(&histograms, key, ARRAY_SIZE(key), pause->duration);
	note_share(pause);
	note_if_worst(pause);
	if (pause->duration < output.slower)
		return;
	stack_attach(pause->first_tid, pause->origin.time - pause->duration);
	pause_print(pause);
}

static void print_kind(struct buf *out, const struct series *series)
{
	buf_putc(out, '\n');
	value_put_text(out, &series->key[0]);
	buf_putc(out, ' ');
	value_put_text(out, &series->key[1]);
	buf_puts(out, ": ");
	layout_summary(out, &series->hist, true);
	series_put_log2(out, series, 0);
}

static void print_worst(struct buf *out)
{
	buf_puts(out, "\nLongest pauses:\n");
	for (const struct pause *pause = worst; pause < worst + WORST_SHOWN && pause->runtime;
	     pause++) {
		buf_puts(out, "  ");
		format_time_of_day(out, pause->origin.time);
		buf_printf(out, "  PID %u  %s %s  ", pause->origin.pid, pause->runtime,
			   pause->kind ?: "-");
		format_duration(out, (double)pause->duration);
		buf_putc(out, '\n');
	}
}

static struct share take_largest_share(void)
{
	struct share *largest = map_oldest(&shares), copy;

	map_for_each(struct share, share, &shares)
		largest = share->paused > largest->paused ? share : largest;
	copy = *largest;
	map_remove(&shares, largest);
	return copy;
}

/* For each process, because the pauses of several overlap, and their sum is a share of nothing. */
static void print_shares(struct buf *out, u64 elapsed)
{
	buf_putc(out, '\n');
	for (size_t i = 0; shares.len && i < PROCESSES_SHOWN; i++) {
		struct share share = take_largest_share();

		buf_printf(out, "PID %u%s%.0u paused ", share.pid, share.tid ? " thread " : "",
			   share.tid);
		format_duration(out, (double)share.paused);
		buf_printf(out, " in %llu pause%s: %.2f%% of ", share.pauses, plural(share.pauses),
			   100.0 * (double)share.paused / (double)elapsed);
		format_duration(out, (double)elapsed);
		buf_putc(out, '\n');
	}
	if (shares.len)
		buf_printf(out, "and %zu more that paused less\n", shares.len);
	if (unshared)
		buf_printf(out, "and %llu pause%s of later processes or threads\n", unshared,
			   plural(unshared));
}

static int report(const struct period *period)
{
	int err = series_report(&histograms, period, print_kind);

	if (!output.json && shares.len) {
		print_worst(output_buf());
		print_shares(output_buf(), period->end - period->start);
	}
	memset(worst, 0, sizeof(worst));
	map_free(&shares);
	unshared = 0;
	if (period->is_last)
		series_set_free(&histograms);
	return err;
}

static int configure(const strings_t *operands __maybe_unused)
{
	if (stack_settings.is_wanted && output.slower == SLOWER_UNSET)
		output.slower = 0; /* there would be nothing to print them with */
	if (output.max_events && output.slower == SLOWER_UNSET)
		return fail_usage(
			"--max-events counts printed pauses; add --slower TIME, or use --duration");
	gc_on_pause = on_pause;
	gc_source.report = report;
	return 0;
}

static const struct opt options[] = {
	{ 0, "runtime", "NAME", "Look for this runtime only", .parse = opt_runtime },
	OPT_STACK,
	{},
};

static struct tool gclat = {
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
	.sources = (struct source *[]){ &gc_source, &stack_source, NULL },
	.buffer_size = 1 << 20,
	.subject = "garbage collection",
	.check_found = gc_check_found,
	.why_silent = "the collector did not run, so it is not what makes the program slow",
};

int main(int argc, char **argv)
{
	return tool_main(&gclat, argc, argv);
}
