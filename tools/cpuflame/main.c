// SPDX-License-Identifier: MIT
/* cpuflame: where the CPU time goes. */
#include <stdio.h>
#include <unistd.h>

#include "process/selection.h"
#include "profile/formats.h"
#include "report/format.h"
#include "report/output.h"
#include "report/totals.h"
#include "run/tool.h"
#include "runtime/stacks.h"
#include "timers.h"
#include "util/clock.h"

#include "cpuflame.skel.h"

#define FREQUENCY_MAX 5000
#define HOTTEST_SHOWN 10
#define PROGRESS_PERIOD (250 * NS_PER_MS)

static const char *const format_names[] = { "svg", "folded", NULL };

static int is_folded = -1; /* --format, as an index into those */
static u64 frequency = 97; /* a prime, so that it does not keep step with a program's timers */
static bool keeps_lines;
static u64 stack_depth = STACK_DEPTH_DEFAULT;

struct cpuflame {
	struct producer sampler;
	struct cpuflame_bpf *skeleton;
	timers_t timers;
	struct profile profile;
	u64 broken; /* stacks, among totals.truncated */
	struct buf title;
	bool shows_progress;
	u64 started_at, shown_at;
};

static void *open_skeleton(void *context)
{
	return ((struct cpuflame *)context)->skeleton = cpuflame_bpf__open();
}

static int start_sampling(void *context)
{
	struct cpuflame *flame = context;

	return timers_start(&flame->timers, flame->skeleton->progs.on_tick, frequency);
}

static void on_stack(void *context, const struct origin *origin, const struct stack *stack)
{
	struct cpuflame *flame = context;
	enum stack_end end =
		profile_add(&flame->profile, origin, stack, 1) ? stack->end : STACK_CUT;

	totals.events++;
	totals.truncated += end != STACK_WHOLE;
	flame->broken += end == STACK_BROKEN;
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
	fprintf(stderr, "\033[K%llu s, %llu samples\r", (horizon - flame->started_at) / NS_PER_SEC,
		totals.events);
	return 0;
}

static int report(void *context, const struct period *period)
{
	struct cpuflame *flame = context;
	struct buf *title = &flame->title;

	if (flame->shows_progress)
		fputs("\033[K", stderr);
	if (!title->len)
		buf_puts(title, selection_describe());
	buf_printf(title, ": %llu samples at %llu Hz in ", totals.events, frequency);
	format_duration(title, (double)(period->end - period->start));
	if (profile_link(&flame->profile))
		return -ENOMEM;
	if (is_folded)
		write_folded(&flame->profile);
	else
		write_svg(&flame->profile, buf_str(title));
	output_flush();
	profile_print_hottest(&flame->profile, HOTTEST_SHOWN);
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

	timers_stop(&flame->timers);
	profile_free(&flame->profile);
	buf_free(&flame->title);
}

static int configure(struct tool *tool __maybe_unused, struct session *session,
		     const strings_t *operands __maybe_unused)
{
	static const struct producer_type sampler = { "the CPUs' timers", .open = open_skeleton,
						      .loaded = start_sampling };
	static const struct consumer_type type = { .tick = tick,
						   .report = report,
						   .free = free_cpuflame };
	struct cpuflame *flame = consumer_new(session, &type, sizeof(*flame));

	if (!flame)
		return fail_memory();
	if (is_folded < 0)
		is_folded = output.path && ends_with(output.path, ".folded");
	if (!output.path && !is_folded && isatty(STDOUT_FILENO))
		output.path = "flame.svg";
	output.is_exclusive = true;
	flame->profile.keeps_lines = keeps_lines;
	flame->shows_progress = isatty(STDERR_FILENO);
	stacks_unwind(session, stack_depth, (struct stack_sink){ on_stack, flame });
	flame->sampler = (struct producer){ &sampler, flame, .needs_no_site = true };
	producer_add(session, &flame->sampler);
	return 0;
}

static const struct opt options[] = {
	{ 'F', "frequency", "HZ", "Samples a second on each CPU (default 97)",
	  OPT_UINT(&frequency, 1, FREQUENCY_MAX) },
	{ 0, "format", "svg|folded", "A flame graph (the default), or a line for each stack",
	  OPT_CHOICE(&is_folded, format_names) },
	{ 0, "lines", NULL, "Keep the lines of a function apart", OPT_FLAG(&keeps_lines) },
	{ 0, "stack-depth", "N", "Keep the innermost N user frames (default 128)",
	  OPT_UINT(&stack_depth, 1, STACK_DEPTH_MAX) },
	{},
};

static struct tool cpuflame = {
	.manual = {
		.name = "cpuflame",
		.purpose = "draw a flame graph of where the CPU time goes",
		.usage = "-p PID [-d TIME] [-F HZ] [-o FILE] [--format svg|folded]\n"
			 "[OPTION...] -- COMMAND [ARG...]",
		.examples = "cpuflame -p 4242 -d 30\n"
			    "cpuflame -n node -d 1m -o node.svg\n"
			    "cpuflame -p 4242 -F 999 -d 5 --format folded",
	},
	.options = options,
	.abilities = CAN_BUFFER_EVENTS,
	.configure = configure,
	.subject = "CPU time",
	.why_silent = "the target was not on a CPU; if it is slow, it is waiting for something",
};

int main(int argc, char **argv)
{
	return tool_main(&cpuflame, argc, argv);
}
