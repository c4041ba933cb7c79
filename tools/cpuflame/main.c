// SPDX-License-Identifier: MIT
/* cpuflame: where the CPU time goes. */
#include <stdio.h>
#include <unistd.h>

#include "cause/walk.h"
#include "process/selection.h"
#include "report/format.h"
#include "report/output.h"
#include "report/totals.h"
#include "result.h"
#include "route.h"
#include "run/tool.h"
#include "runtime/stacks.h"
#include "stack/timer.h"
#include "util/clock.h"
#include "waits.h"

#define FREQUENCY_MAX 5000
#define PROGRESS_PERIOD (250 * NS_PER_MS)

/* The ring holds about a quarter of a second of samples from every CPU, within these bounds. */
#define BUFFER_PER_HERTZ (5 << 10)
#define BUFFER_LEAST (4 << 20)
#define BUFFER_MOST (32 << 20)

static u64 frequency = 97; /* a prime, so that it does not keep step with a program's timers */
static u64 stack_depth = STACK_DEPTH_DEFAULT;
static bool off_cpu, wall;
static const char *route_text;

struct cpuflame {
	struct route *route; /* or NULL */
	struct profile profile;
	struct baseline baseline;
	u64 broken; /* stacks, among totals.truncated */
	struct buf title;
	bool shows_progress;
	u64 started_at, shown_at;
};

static u64 default_buffer_size(void)
{
	u64 hertz = off_cpu ? frequency : frequency * sysconf(_SC_NPROCESSORS_ONLN);

	return min(max(hertz * BUFFER_PER_HERTZ, BUFFER_LEAST), BUFFER_MOST);
}

static void count_ends(struct cpuflame *flame, enum stack_end end, u64 samples)
{
	totals.truncated += end != STACK_WHOLE ? samples : 0;
	flame->broken += end == STACK_BROKEN ? samples : 0;
}

static void on_stack(void *context, const struct origin *origin, const struct stack *stack)
{
	struct cpuflame *flame = context;
	u64 weight = wall ? (NS_PER_SEC / NS_PER_US + frequency / 2) / frequency : 1;

	totals.events++;
	count_ends(flame,
		   profile_add(&flame->profile, origin, stack, weight) ? stack->end : STACK_CUT, 1);
}

static void on_wait(void *context, const struct wait *wait)
{
	struct cpuflame *flame = context;

	count_ends(flame, profile_add_wait(&flame->profile, wait) ? wait->stack->end : STACK_CUT,
		   wait->samples);
}

static int tick(void *context, u64 horizon)
{
	struct cpuflame *flame = context;

	/* The target's name can be read only while it runs. */
	if (!flame->title.len)
		buf_puts(&flame->title, selection_describe());
	flame->started_at = flame->started_at ?: horizon;
	if (!flame->shows_progress || horizon - flame->shown_at < PROGRESS_PERIOD)
		return 0;
	flame->shown_at = horizon;
	fprintf(stderr, "\033[K%llu s, %llu %s\r", (horizon - flame->started_at) / NS_PER_SEC,
		totals.events, flame->route ? "requests" : "samples");
	return 0;
}

static int report(void *context, const struct period *period)
{
	struct cpuflame *flame = context;
	struct buf *title = &flame->title;
	int err;

	if (flame->shows_progress)
		fputs("\033[K", stderr);
	if (!title->len)
		buf_puts(title, selection_describe());
	if (flame->route) {
		route_draw(flame->route, &flame->profile, stack_depth);
		buf_printf(title, ": %llu request%s for %s in ", totals.events,
			   plural(totals.events), route_name(flame->route));
	} else {
		buf_printf(title, ": %llu samples at %llu Hz in ", totals.events, frequency);
	}
	format_duration(title, (double)(period->end - period->start));
	flame->profile.start = period->start;
	flame->profile.duration = period->end - period->start;
	err = result_write(&flame->profile, &flame->baseline, title);
	if (err)
		return err;
	if (totals.truncated)
		log_line("Of %llu stacks, %llu are marked [cut] or [other], and %llu [broken]",
			 totals.events, totals.truncated - flame->broken, flame->broken);
	if (output.path && !output_is_broken())
		log_line("The profile is in %s", output.path);
	return 0;
}

static void free_cpuflame(void *context)
{
	struct cpuflame *flame = context;

	profile_free(&flame->profile);
	baseline_free(&flame->baseline);
	buf_free(&flame->title);
}

static int follow_route(struct tool *tool, struct session *session, struct cpuflame *flame)
{
	int err;

	if (off_cpu)
		return fail_usage("--route draws all of its requests' time; leave out --off-cpu");
	err = route_new(session, route_text, &flame->route);
	if (err)
		return err;
	if (frequency != SNAPSHOT_FREQUENCY)
		log_warn("-F has no effect with --route, which samples at %d Hz",
			 SNAPSHOT_FREQUENCY);
	flame->profile.frequency = SNAPSHOT_FREQUENCY;
	flame->profile.measure = MEASURE_WALL;
	tool->subject = "the time of one route";
	tool->if_costly = "leave out --route, or keep the run short with -d";
	tool->buffer_size = 8 << 20;
	tool->context = flame->route;
	tool->check_found = route_check_came;
	return result_prepare(&flame->profile, &flame->baseline);
}

static int configure(struct tool *tool, struct session *session,
		     const strings_t *operands __maybe_unused)
{
	static const struct consumer_type type = { .tick = tick,
						   .report = report,
						   .free = free_cpuflame };
	struct cpuflame *flame = consumer_new(session, &type, sizeof(*flame));

	if (!flame)
		return fail_memory();
	if (off_cpu && wall)
		return fail_usage(
			"--off-cpu and --wall exclude each other; --wall has the waits too");
	flame->shows_progress = isatty(STDERR_FILENO);
	if (route_text)
		return follow_route(tool, session, flame);
	trace_settings.buffer_size = trace_settings.buffer_size ?: default_buffer_size();
	flame->profile.frequency = frequency;
	if (off_cpu || wall) {
		flame->profile.measure = wall ? MEASURE_WALL : MEASURE_OFF_CPU;
		tool->subject = wall ? "time on and off the CPU" : "time off the CPU";
		tool->why_silent = wall ? "the run was too short for a sample; raise -F" :
					  "the target was never seen waiting; leave out --off-cpu";
		waits_sample(session, frequency, stack_depth,
			     (struct wait_sink){ .ended = on_wait, .context = flame },
			     (struct stack_sink){ on_stack, flame });
	} else {
		stacks_unwind(session, stack_depth, (struct stack_sink){ on_stack, flame });
	}
	if (!off_cpu)
		timer_sample(session, frequency);
	return result_prepare(&flame->profile, &flame->baseline);
}

static const struct opt options[] = {
	{ 0, "off-cpu", NULL, "Show where threads wait, and for what", OPT_FLAG(&off_cpu) },
	{ 0, "wall", NULL, "Show time both on and off the CPU", OPT_FLAG(&wall) },
	{ 0, "route", "ROUTE", "Show the latency of one route, such as 'GET /orders/:id'",
	  OPT_STRING(&route_text) },
	{ 'F', "frequency", "HZ", "Samples a second of each thread (default 97)",
	  OPT_UINT(&frequency, 1, FREQUENCY_MAX) },
	{ 0, "format", "svg|folded|pprof", "Default: by the name of -o, or else svg",
	  OPT_CHOICE(&result_settings.format, format_names) },
	{ 0, "diff", "PATH", "Colour by the change from this folded profile",
	  OPT_STRING(&result_settings.diff) },
	{ 0, "lines", NULL, "Keep the lines of a function apart",
	  OPT_FLAG(&result_settings.keeps_lines) },
	{ 0, "stack-depth", "N", "Keep the innermost N user frames (default 512)",
	  OPT_UINT(&stack_depth, 1, STACK_DEPTH_MAX) },
	{},
};

static struct tool cpuflame = {
	.manual = {
		.name = "cpuflame",
		.purpose = "draw a flame graph of where the CPU time goes",
		.usage = "-p PID [-d TIME] [-F HZ] [-o FILE] [--lines] [--diff PATH]\n"
			 "[OPTION...] -- COMMAND [ARG...]",
		.examples = "cpuflame -p 4242 -d 30\n"
			    "cpuflame -p 4242 -d 30 --off-cpu\n"
			    "cpuflame -p 4242 -d 30 --route 'GET /orders/:id'\n"
			    "cpuflame -n node -d 1m -o node.svg\n"
			    "cpuflame -p 4242 -F 999 -d 5 --format folded",
	},
	.options = options,
	.abilities = CAN_BUFFER_EVENTS,
	.configure = configure,
	.subject = "CPU time",
	.if_costly = "lower -F",
	.why_silent = "the target was not on a CPU; if it is slow, it is waiting for something",
};

int main(int argc, char **argv)
{
	return tool_main(&cpuflame, argc, argv);
}
