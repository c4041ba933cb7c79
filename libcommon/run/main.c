// SPDX-License-Identifier: MIT
/* From the command line to the exit status. */
#include <malloc.h>
#include <signal.h>

#include "cli/values.h"
#include "probe/pattern.h"
#include "process/command.h"
#include "process/selection.h"
#include "report/output.h"
#include "run/explain.h"
#include "run/loop.h"
#include "run/overhead.h"
#include "trace/closer.h"
#include "trace/features.h"
#include "util/clock.h"

#define STACKS_BUFFER_SIZE (8 << 20)
#define MMAP_THRESHOLD (64 << 10)

static bool dry_run, check_only;

static const struct opt mode_options[] = {
	{ 0, "dry-run", NULL, "List what would be attached", OPT_FLAG(&dry_run),
	  .needs = CAN_ATTACH_PROBES },
	{ 0, "check", NULL, "Say which kernel features and privileges are there",
	  OPT_FLAG(&check_only) },
	{},
};

static bool is_path(const char *word)
{
	return word[0] == '/' || starts_with(word, "./") || starts_with(word, "../");
}

/* Pasted bpftrace probes name their files. The names point into @patterns for the whole run. */
static int take_binaries_of_patterns(const strings_t *operands)
{
	static patterns_t patterns;
	int err = patterns_parse(operands, &patterns);

	vec_for_each(pattern, &patterns) {
		if (!err && pattern->file)
			err = vec_push(&selection.binary_names, pattern->file);
	}
	return err;
}

/* Moves the first operand to the selection if it is a binary. */
static int sort_operands(const struct tool *tool, strings_t *operands)
{
	const char *first = operands->len ? operands->items[0] : NULL;

	vec_for_each(operand, operands) {
		if (is_all_digits(*operand))
			return fail_usage(
				"%s looks like a PID; give PIDs as one word after -p, as in -p \"$(pgrep ...)\"",
				*operand);
	}
	if (first && !tool->takes_operands)
		return fail_usage("unexpected operand '%s'; name a target with -p, -b, -n or --",
				  first);
	if (!first || !(selection_is_empty() || is_path(first)))
		return 0;
	if (!is_path(first) && strchr(first, ':'))
		return take_binaries_of_patterns(operands);
	memmove(operands->items, operands->items + 1, --operands->len * sizeof(first));
	return vec_push(&selection.binary_names, first);
}

static int configure(struct tool *tool, struct session *session, struct cli *cli)
{
	const char *example = tool->manual.examples;
	int err;

	selection.command = cli->command;
	err = sort_operands(tool, &cli->operands);
	if (!err && selection_is_empty())
		return fail_usage("no target is named; for example: %.*s",
				  (int)strcspn(example, "\n"), example);
	err = err ?: tool->configure(tool, session, &cli->operands);
	err = err ?: selection_resolve();
	overhead_watch(session, tool->if_costly);
	if (!err && session->is_short_of_memory)
		err = fail_memory();
	if (!trace_settings.buffer_size)
		trace_settings.buffer_size =
			max(tool->buffer_size, session->stack_taker ? STACKS_BUFFER_SIZE : 0);
	return err;
}

static int check(void)
{
	features_report(output_buf());
	return features_require();
}

/* Returns a failure, or the exit status. */
static int trace(const struct tool *tool, struct tracker *tracker)
{
	struct command command = {};
	struct loop loop;
	int result = 0;

	if (selection.command) {
		result = command_hold(&command, selection.command,
				      (output.json || output.is_exclusive) && !output.path);
		result = result ?: vec_push(&selection.roots, command.pid);
	}
	if (result)
		return result;
	result = loop_open(&loop, tool, tracker) ?: session_open(tracker->session);
	if (!result)
		producers_begin_loading(tracker->session);
	result = result ?: tracker_start(tracker, command.pid);
	result = result ?: producers_finish_loading(tracker->session);
	if (!result && !selection.wait && tool->check_found)
		result = tool->check_found(tool->context);
	result = result ?: loop_run(&loop, &command);
	loop_close(&loop);
	return result;
}

static int run(struct tool *tool, struct tracker *tracker, struct cli *cli)
{
	int err = check_only ? 0 : configure(tool, tracker->session, cli);

	err = err ?: output_open();
	if (err)
		return err;
	if (check_only)
		return check();
	if (tool->run_untraced)
		return tool->run_untraced(tool->context);
	return dry_run ? explain_dry_run(tool, tracker->session) : trace(tool, tracker);
}

/* Returns the exit status. The output is closed first, since links can take seconds to close. */
static int run_in_session(struct tool *tool, struct cli *cli)
{
	struct session session = {};
	struct tracker tracker = { &session };
	int result = run(tool, &tracker, cli);
	int status, err;

	/* A run that succeeds with nothing to say still replaces its file. */
	result = result ?: output_begin();
	status = result < 0 ? log_failure(result) : result;
	signal(SIGPIPE, SIG_IGN);
	err = output_close();
	tracker_stop(&tracker);
	processes_free(&session);
	files_free(&session);
	producers_free(&session);
	consumers_free(&session);
	session_close(&session);
	closer_hand_over();
	closer_wait();
	return err ? log_failure(err) : status;
}

int tool_main(struct tool *tool, int argc, char **argv)
{
	const struct opt_group groups[] = {
		{ "Options", tool->options },
		{ "Whom to trace", selection_options },
		{ "The run and its output", loop_options },
		{ NULL, output_options },
		{ NULL, trace_options },
		{ NULL, mode_options },
	};
	struct cli cli = {
		.manual = &tool->manual,
		.groups = groups,
		.group_count = ARRAY_SIZE(groups),
		.abilities = tool->abilities |
			     (tool->abilities & CAN_PRINT_EVENTS ? CAN_BUFFER_EVENTS : 0),
	};
	int result;

	/* glibc would raise it, and then keep the memory of the kernel's types and of symbols. */
	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
	clock_init();
	program_invocation_short_name = (char *)tool->manual.name;
	result = cli_parse(&cli, argc, argv);
	if (!result)
		result = run_in_session(tool, &cli);
	else
		result = result < 0 ? log_failure(result) : 0;
	vec_free(&cli.operands);
	return result;
}
