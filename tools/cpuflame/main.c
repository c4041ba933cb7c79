// SPDX-License-Identifier: MIT
/* cpuflame: where the CPU time goes. */
#include <stdio.h>
#include <unistd.h>

#include "formats.h"
#include "process/selection.h"
#include "report/format.h"
#include "report/output.h"
#include "report/totals.h"
#include "run/tool.h"
#include "sampler.h"
#include "util/clock.h"

#define FREQUENCY_MAX 5000
#define HOTTEST_SHOWN 10
#define PROGRESS_PERIOD (250 * NS_PER_MS)

static const char *const format_names[] = { "svg", "folded", NULL };
static const struct {
	void (*write)(const struct node *root, const char *title);
	const char *file; /* when stdout is a terminal; NULL for one that is fit to be read there */
} formats[] = { { write_svg, "flame.svg" }, { write_folded } };

static int format = -1;
static u64 ends[STACK_BROKEN + 1];
static struct buf title;
static bool shows_progress;

static void on_stack(const struct origin *origin, const struct stack *stack)
{
	enum stack_end end = profile_add(origin, stack) ? stack->end : STACK_CUT;

	totals.events++;
	totals.truncated += end != STACK_WHOLE;
	ends[end]++;
}

static int tick(u64 horizon)
{
	static u64 started_at, shown_at;

	/* Its name can be had only while it runs. */
	if (!title.len)
		buf_puts(&title, selection_describe());
	started_at = started_at ?: horizon;
	if (!shows_progress || horizon - shown_at < PROGRESS_PERIOD)
		return 0;
	shown_at = horizon;
	fprintf(stderr, "\033[K%llu s, %llu samples\r", (horizon - started_at) / NS_PER_SEC,
		totals.events);
	return 0;
}

static int report(const struct period *period)
{
	if (shows_progress)
		fputs("\033[K", stderr);
	if (!title.len)
		buf_puts(&title, selection_describe());
	buf_printf(&title, ": %llu samples at %llu Hz in ", totals.events, frequency);
	format_duration(&title, (double)(period->end - period->start));
	formats[format].write(profile_root(), buf_str(&title));
	output_flush();
	profile_print_hottest(HOTTEST_SHOWN);
	if (totals.truncated)
		log_line("Of %llu stacks, %llu are marked [cut] or [other], and %llu [broken]",
			 totals.events, ends[STACK_CUT], ends[STACK_BROKEN]);
	if (output.path)
		log_line("The profile is in %s", output.path);
	return 0;
}

static void stop(void)
{
	profile_free();
	buf_free(&title);
}

static struct source profile_source = {
	.name = "profile", .tick = tick, .report = report, .stop = stop
};

static int configure(const strings_t *operands __maybe_unused)
{
	if (format < 0)
		format = output.path && ends_with(output.path, ".folded");
	if (!output.path && isatty(STDOUT_FILENO))
		output.path = formats[format].file;
	output.is_exclusive = true;
	shows_progress = isatty(STDERR_FILENO);
	stack_settings.is_wanted = true;
	stack_settings.on_stack = on_stack;
	return 0;
}

static const struct opt options[] = {
	{ 'F', "frequency", "HZ", "Samples a second on each CPU (default 97)",
	  OPT_UINT(&frequency, 1, FREQUENCY_MAX) },
	{ 0, "format", "svg|folded", "A flame graph (the default), or a line for each stack",
	  OPT_CHOICE(&format, format_names) },
	{ 0, "stack-depth", "N", "Keep the innermost N user frames (default 128)",
	  OPT_UINT(&stack_settings.depth, 1, STACK_DEPTH_MAX) },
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
	.sources = (struct source *[]){ &sampler_source, &stack_source, &profile_source, NULL },
	.subject = "CPU time",
	.why_silent = "the target was not on a CPU; if it is slow, it is waiting for something",
};

int main(int argc, char **argv)
{
	return tool_main(&cpuflame, argc, argv);
}
