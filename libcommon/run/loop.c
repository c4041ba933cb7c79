// SPDX-License-Identifier: MIT
/* Each turn of the loop waits, applies changes to processes, delivers records, and ticks. */
#include "run/loop.h"

#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "report/format.h"
#include "report/metrics.h"
#include "report/output.h"
#include "report/perfetto.h"
#include "report/row.h"
#include "report/totals.h"
#include "run/explain.h"
#include "trace/closer.h"
#include "util/clock.h"

#define TICK (25 * NS_PER_MS)
#define RECORDS_PER_TURN 512
#define METRICS_PERIOD NS_PER_SEC
#define SILENCE (10 * NS_PER_SEC)
#define PATIENCE (400 * NS_PER_MS) /* with a slow reader, after a signal */

struct loop_settings loop_settings;

const struct opt loop_options[] = {
	{ 'd', "duration", "TIME", "Stop after TIME, such as 30 or 500ms",
	  OPT_TIME(&loop_settings.duration, NS_PER_MS) },
	{ 'i', "interval", "TIME", "Report every TIME, on that interval alone",
	  OPT_TIME(&loop_settings.interval, 10 * NS_PER_MS), .needs = CAN_REPORT_INTERVALS },
	{},
};

int loop_open(struct loop *loop, const struct tool *tool, struct tracker *tracker)
{
	struct sigaction hangup;

	*loop = (struct loop){ tool, tracker, tracker->session };
	sigemptyset(&loop->endings);
	sigaddset(&loop->endings, SIGINT);
	sigaddset(&loop->endings, SIGTERM);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&loop->endings, SIGHUP);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL); /* if it is ignored, the command's status is lost */
	sigprocmask(SIG_BLOCK, &loop->endings, NULL);
	loop->signals = signalfd(-1, &loop->endings, SFD_NONBLOCK | SFD_CLOEXEC);
	loop->wakeups = epoll_create1(EPOLL_CLOEXEC);
	if (loop->signals < 0 || loop->wakeups < 0)
		return fail(errno, "cannot set up the run: %m; raise ulimit -n");
	loop->may_hurry = sched_getscheduler(0) == SCHED_OTHER;
	return metrics_open() ?: perfetto_open();
}

static void read_signals(struct loop *loop)
{
	struct signalfd_siginfo info;

	while (read(loop->signals, &info, sizeof(info)) > 0)
		loop->signalled_at = loop->signalled_at ?: clock_now();
}

void loop_close(struct loop *loop)
{
	ring_buffer__free(loop->events);
	metrics_free();
	perfetto_close();
	if (loop->wakeups >= 0)
		close(loop->wakeups);
	if (loop->signals >= 0) {
		read_signals(loop);
		close(loop->signals);
	}
	/* So that a second signal can interrupt a write that blocks for ever. */
	sigprocmask(SIG_UNBLOCK, &loop->endings, NULL);
}

static bool takes_records(struct loop *loop)
{
	return !rows_are_complete() && (loop->has_abandoned || output_has_room());
}

static int on_record(void *context, void *data, size_t size)
{
	struct loop *loop = context;
	const struct record *record = data;
	const struct consumer *consumer = loop->session->consumers.items[record->consumer];
	const struct site *site;

	/* The record may come from a child or a library that the other ring has yet to announce. */
	if (record->origin.time > loop->tracker->updated_at)
		tracker_update(loop->tracker);
	site = record->site ? site_by_id(loop->session, record->site) : NULL;
	if (consumer->type->record && (site || !record->site))
		consumer->type->record((void *)consumer->context, record, size, site);
	else
		totals.lost++;
	if (--loop->records_left && takes_records(loop))
		return 0;
	loop->horizon =
		max(loop->horizon, record->origin.time - TICK); /* CPUs' records interleave */
	return -EAGAIN;
}

/* A turn is short, so that a flood of records does not hold up forks and signals. */
static void take_records(struct loop *loop)
{
	u64 began_at = clock_now();

	loop->records_left = RECORDS_PER_TURN;
	loop->is_behind = !takes_records(loop) || ring_buffer__consume(loop->events) < 0;
	if (!loop->is_behind)
		loop->horizon = began_at;
}

/* Edge-triggered, because a ring polls as readable for every record, wake-up or not. */
static int watch_rings(struct loop *loop)
{
	struct epoll_event edge = { .events = EPOLLIN | EPOLLET };

	loop->events = ring_buffer__new(loop->session->events, on_record, loop, NULL);
	if (!loop->events ||
	    epoll_ctl(loop->wakeups, EPOLL_CTL_ADD, loop->session->events, &edge) ||
	    epoll_ctl(loop->wakeups, EPOLL_CTL_ADD, loop->session->changes, &edge))
		return fail_load(-errno, "the buffer of events");
	return 0;
}

/*
 * A new child runs unarmed until we have handled its fork, and on a busy machine an ordinary
 * thread waits milliseconds for a CPU. So we sleep, and follow changes, at real-time priority.
 */
static void hurry(struct loop *loop, bool on)
{
	const struct sched_param priority = { .sched_priority = on };

	if (loop->may_hurry &&
	    sched_setscheduler(0, (on ? SCHED_FIFO : SCHED_OTHER) | SCHED_RESET_ON_FORK, &priority))
		loop->may_hurry = false;
	loop->is_hurried = on;
}

static void sleep_until(struct loop *loop, u64 deadline, bool is_blocked)
{
	struct pollfd waits[] = {
		{ .fd = loop->wakeups, .events = POLLIN },
		{ .fd = loop->signals, .events = POLLIN },
		{ .fd = is_blocked ? output_fd() : -1, .events = POLLOUT },
		{ .fd = loop->session->writes, .events = POLLIN },
	};
	u64 now = clock_now();
	struct timespec timeout = { .tv_nsec =
					    deadline > now ? (long)min(deadline - now, TICK) : 0 };
	struct epoll_event edges[2];

	loop->session->state->wants_wakeup = !is_blocked;
	if (ppoll(waits, ARRAY_SIZE(waits), &timeout, NULL) > 0 && waits[0].revents)
		epoll_wait(loop->wakeups, edges, ARRAY_SIZE(edges), 0);
	loop->session->state->wants_wakeup = false;
	if (waits[1].revents)
		read_signals(loop);
}

static u64 end_time(const struct loop *loop)
{
	return loop_settings.duration ? loop->started_at + loop_settings.duration : ~0ULL;
}

static void wait_and_follow(struct loop *loop)
{
	bool sleeps = !loop->is_behind || !output_has_room();

	if (sleeps) {
		bool is_blocked = !output_flush();

		hurry(loop, true);
		sleep_until(loop,
			    min(loop->ticked_at + TICK, min(loop->report_due, end_time(loop))),
			    is_blocked);
	}
	tracker_follow_writes(loop->tracker);
	tracker_update(loop->tracker);
	/* A backlog of records is no work for real-time priority. */
	if ((!race_continues(&loop->tracker->race) || !sleeps) && loop->is_hurried)
		hurry(loop, false);
}

static int report(struct loop *loop, u64 now, bool is_last)
{
	const struct period period = { loop->reported_at, now, is_last };
	struct buf *out = output_buf();
	int err;

	if (output.timestamp && !output.json) {
		buf_putc(out, '\n');
		format_time_of_day(out, now);
		buf_putc(out, '\n');
	}
	err = consumers_run(loop->session, report, &period);
	rows_interrupt();
	loop->reported_at = now;
	return err;
}

/* A reader that has stalled gets one longer interval, rather than a backlog without bound. */
static int report_when_due(struct loop *loop, u64 now)
{
	if (now < loop->report_due)
		return 0;
	while (loop->report_due <= now)
		loop->report_due += loop_settings.interval;
	return now < end_time(loop) && output_has_room() ? report(loop, now, false) : 0;
}

static void explain_if_silent(struct loop *loop)
{
	if (!loop->has_explained && !totals.events && !totals.lost && !totals.had_open)
		explain_silence(loop->tool, loop->tracker);
	loop->has_explained = true;
}

/* A full disk does not end the run: the last good file stays until there is room again. */
static void write_metrics_when_due(struct loop *loop, u64 now)
{
	bool fails;

	if (now - loop->metrics_written_at < METRICS_PERIOD)
		return;
	loop->metrics_written_at = now;
	fails = metrics_write(false);
	if (fails && !loop->metrics_are_failing)
		log_warn("%s", log_reason());
	loop->metrics_are_failing = fails;
}

static int tick(struct loop *loop, u64 now)
{
	int err;

	loop->ticked_at = now;
	read_signals(loop);
	tracker_tick(loop->tracker, loop->horizon);
	err = consumers_run(loop->session, tick, loop->horizon);
	session_update_totals(loop->session);
	if (totals.lost)
		log_warn_once(
			"events are being lost, and counted; read faster, print less, or raise --buffer-size");
	if (now - loop->started_at > SILENCE)
		explain_if_silent(loop);
	output_flush();
	write_metrics_when_due(loop, now);
	return err ?: perfetto_flush() ?: output_is_broken();
}

/* Returns 0 when the run ends in one of the ordinary ways. */
static int run_until_end(struct loop *loop)
{
	int result = 0;

	while (!result && !loop->signalled_at && !tracker_roots_are_gone(loop->tracker) &&
	       !rows_are_complete()) {
		u64 now;

		wait_and_follow(loop);
		take_records(loop);
		now = clock_now();
		if (now >= end_time(loop))
			break;
		if (now - loop->ticked_at >= TICK)
			result = tick(loop, now);
		result = result ?: report_when_due(loop, now);
	}
	return min(result, 0);
}

/* All that is in the ring is printed, unless the user has asked to stop and the reader is slow. */
static void take_last_records(struct loop *loop)
{
	for (take_records(loop); loop->is_behind && !rows_are_complete(); take_records(loop)) {
		if (!takes_records(loop))
			sleep_until(loop, clock_now() + TICK, true);
		read_signals(loop);
		if (loop->signalled_at && clock_now() - loop->signalled_at > PATIENCE) {
			loop->has_abandoned = true;
			rows_abandon();
		}
	}
}

static int finish(struct loop *loop)
{
	int err;
	u64 end;

	session_set_live(loop->session, false);
	end = clock_now();
	tracker_disarm(loop->tracker);
	closer_hand_over();
	take_last_records(loop);
	loop->session->is_finishing = true;
	err = consumers_run(loop->session, finish) ?: report(loop, end, true);
	session_update_totals(loop->session);
	err = err ?: metrics_write(true);
	output_flush();
	if (output_is_broken())
		return err;
	if (!err)
		explain_if_silent(loop);
	explain_totals(loop->tool);
	totals_print(end - loop->started_at);
	return err;
}

static int settle_command(struct loop *loop, const struct command *command)
{
	bool ended_first = !process_find_living(loop->session, command->pid);
	int status = command_status(command, ended_first);

	if (status < 0)
		log_warn("the command is left running as PID %d", command->pid);
	return ended_first && !loop->signalled_at ? max(status, 0) : 0;
}

/* Replaces what the output files held. Nothing that can stop a run from starting comes later. */
static int begin_outputs(void)
{
	return metrics_write(false) ?: perfetto_begin() ?: output_begin();
}

int loop_run(struct loop *loop, struct command *command)
{
	int err = consumers_run(loop->session, warm_up), finish_err, flush_err;

	/* In this order, a consumer that reads the ring as it warms up has unmapped it again. */
	err = err ?: watch_rings(loop) ?: consumers_run(loop->session, start);
	if (!err && !command->pid)
		err = begin_outputs();
	if (err)
		return err;
	loop->started_at = loop->ticked_at = loop->reported_at = loop->horizon = clock_now();
	loop->report_due =
		loop_settings.interval ? loop->started_at + loop_settings.interval : ~0ULL;
	session_set_live(loop->session, true);
	explain_start(loop->tool, loop->session);
	if (command->pid) {
		hurry(loop, true);
		err = command_release(command) ?: begin_outputs();
		if (err)
			return err;
	}
	/* A failure along the way loses nothing that was collected. */
	err = run_until_end(loop);
	if (err)
		log_failure(err);
	finish_err = finish(loop);
	flush_err = perfetto_flush();
	if (finish_err || err || flush_err)
		return finish_err ?: err ? 1 : flush_err;
	return command->pid ? settle_command(loop, command) : 0;
}
