/* SPDX-License-Identifier: MIT */
/* Keeps what is armed in step with the selection, as processes fork, exec, load and exit. */
#pragma once

#include "run/lifecycle.h"
#include "run/race.h"
#include "run/roster.h"

/* All zeroes, but for @session, is one that has not started. */
struct tracker {
	struct session *session;
	struct lifecycle lifecycle;
	struct roster roster;
	struct race race;
	struct ring_buffer *changes;
	size_t changes_left; /* in this update */
	pids_t queue;	     /* of processes to be scanned */
	u64 updated_at, searched_at;
	u64 changes_lost; /* as many as have been made up for */
	bool has_started;
};

/* Arms all that is selected now. @command is the PID of the command after `--`, or 0. */
int tracker_start(struct tracker *tracker, pid_t command);

/* Acts on the changes that the kernel has reported. Nothing that goes wrong here ends the run. */
void tracker_update(struct tracker *tracker);

/* Disarms each file that has been written to, and arms its new contents once they are complete. */
void tracker_follow_writes(struct tracker *tracker);

/* Does what is due by the clock, and has consumers forget what was gone before @horizon. */
void tracker_tick(struct tracker *tracker, u64 horizon);

/* Whether the run was about certain processes, and all have exited. */
bool tracker_roots_are_gone(const struct tracker *tracker);

/* How many processes are traced now. */
size_t tracker_count(const struct tracker *tracker);

void tracker_disarm(struct tracker *tracker);
void tracker_stop(struct tracker *tracker);
