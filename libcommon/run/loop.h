/* SPDX-License-Identifier: MIT */
/* The one run loop: from the Tracing line to the summary. */
#pragma once

#include <signal.h>

#include "process/command.h"
#include "run/tool.h"
#include "run/tracker.h"

struct loop_settings {
	u64 duration; /* nanoseconds, or 0 */
	u64 interval;
};

extern struct loop_settings loop_settings;
extern const struct opt loop_options[];

struct loop {
	const struct tool *tool;
	struct tracker *tracker;
	struct session *session;

	sigset_t endings; /* the signals that end a run */
	int signals;	  /* a signalfd of them */
	int wakeups;	  /* an epoll of both rings */
	struct ring_buffer *events;
	size_t records_left; /* in this turn */
	bool may_hurry, is_hurried;

	u64 started_at, ticked_at, reported_at, report_due, metrics_written_at, signalled_at;
	u64 horizon;	/* all records from before have been delivered */
	bool is_behind; /* records are waiting */
	bool has_explained, has_abandoned, metrics_are_failing;
};

/* From here on, a signal ends the run in good order. loop_close() must follow, even if it fails. */
int loop_open(struct loop *loop, const struct tool *tool, struct tracker *tracker);

/* @command->pid is 0 if there is none. Returns a failure, or the exit status. */
int loop_run(struct loop *loop, struct command *command);

void loop_close(struct loop *loop);
