// SPDX-License-Identifier: MIT
#include "run/loop.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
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
#include "run/tracker.h"
#include "trace/closer.h"
#include "trace/session.h"
#include "util/clock.h"

#define TICK (25 * NS_PER_MS)
#define RECORDS_PER_TURN 512
#define TURN_REACH NS_PER_MS /* how much newer than its turn a record may be */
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

static struct {
	sigset_t endings;
	int signals;
	int wakeups; /* an epoll of both rings */
	struct ring_buffer *events;
	size_t records_left;
	u64 turn_began_at;
	bool may_hurry;

	u64 started_at, ticked_at, reported_at, report_due;
	u64 horizon; /* all records from before have been delivered */
	u64 signalled_at;
	bool is_behind; /* records are waiting */
	bool has_explained, has_abandoned;
} loop = { .signals = -1, .wakeups = -1 };

int loop_open(void)
{
	struct sigaction hangup;

	sigemptyset(&loop.endings);
	sigaddset(&loop.endings, SIGINT);
	sigaddset(&loop.endings, SIGTERM);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&loop.endings, SIGHUP);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL); /* or the command's status could not be had */
	sigprocmask(SIG_BLOCK, &loop.endings, NULL);
	loop.signals = signalfd(-1, &loop.endings, SFD_NONBLOCK | SFD_CLOEXEC);
	loop.wakeups = epoll_create1(EPOLL_CLOEXEC);
	if (loop.signals < 0 || loop.wakeups < 0)
		return fail(errno, "cannot set up the run: %m; raise ulimit -n");
	loop.may_hurry = sched_getscheduler(0) == SCHED_OTHER;
	return 0;
}

static void read_signals(void)
{
	struct signalfd_siginfo info;

	while (read(loop.signals, &info, sizeof(info)) > 0)
		loop.signalled_at = loop.signalled_at ?: clock_now();
}

void loop_close(void)
{
	ring_buffer__free(loop.events);
	metrics_free();
	perfetto_close();
	if (loop.wakeups >= 0)
		close(loop.wakeups);
	if (loop.signals >= 0) {
		read_signals();
		close(loop.signals);
	}
	/* Another signal is now the way out of a write that never ends. */
	sigprocmask(SIG_UNBLOCK, &loop.endings, NULL);
}

static bool takes_records(void)
{
	return !rows_are_complete() && (loop.has_abandoned || output_has_room());
}

static int on_record(void *unused __maybe_unused, void *data, size_t size)
{
	const struct record *record = data;
	const struct source *source = source_at(record->source);
	const struct site *site = record->site ? site_by_id(record->site) : NULL;

	if (source && source->record && (site || !record->site))
		source->record(record, size, site);
	else
		totals.lost++;
	if (--loop.records_left && takes_records() &&
	    record->origin.time < loop.turn_began_at + TURN_REACH)
		return 0;
	loop.horizon = max(loop.horizon, record->origin.time - TICK); /* CPUs' records interleave */
	return -EAGAIN;
}

/*
 * A turn is short, so that a flood of records does not hold up forks and signals. Nor does it run
 * ahead of the changes: after a slow record, later ones may be from libraries not yet heard of.
 */
static void take_records(void)
{
	loop.turn_began_at = clock_now();
	loop.records_left = RECORDS_PER_TURN;
	loop.is_behind = !takes_records() || ring_buffer__consume(loop.events) < 0;
	if (!loop.is_behind)
		loop.horizon = loop.turn_began_at;
}

/* Edge-triggered, because a ring polls as readable for every record, wake-up or not. */
static int watch_rings(void)
{
	struct epoll_event edge = { .events = EPOLLIN | EPOLLET };

	loop.events = ring_buffer__new(session_events_fd(), on_record, NULL, NULL);
	if (!loop.events || epoll_ctl(loop.wakeups, EPOLL_CTL_ADD, session_events_fd(), &edge) ||
	    epoll_ctl(loop.wakeups, EPOLL_CTL_ADD, session_changes_fd(), &edge))
		return fail_load(-errno, "the buffer of events");
	return 0;
}

/*
 * A new child runs unarmed until we have answered its fork, and on a busy machine an ordinary
 * thread waits milliseconds for a CPU. So we sleep, and follow changes, at real-time priority.
 */
static void hurry(bool on)
{
	const struct sched_param priority = { .sched_priority = on };

	if (loop.may_hurry &&
	    sched_setscheduler(0, (on ? SCHED_FIFO : SCHED_OTHER) | SCHED_RESET_ON_FORK, &priority))
		loop.may_hurry = false;
}

static void sleep_until(u64 deadline, bool is_blocked)
{
	struct pollfd waits[] = {
		{ .fd = loop.wakeups, .events = POLLIN },
		{ .fd = loop.signals, .events = POLLIN },
		{ .fd = is_blocked ? output_fd() : -1, .events = POLLOUT },
	};
	u64 now = clock_now();
	struct timespec timeout = { .tv_nsec =
					    deadline > now ? (long)min(deadline - now, TICK) : 0 };
	struct epoll_event edges[2];

	session_state()->wants_wakeup = !is_blocked;
	if (ppoll(waits, ARRAY_SIZE(waits), &timeout, NULL) > 0 && waits[0].revents)
		epoll_wait(loop.wakeups, edges, ARRAY_SIZE(edges), 0);
	session_state()->wants_wakeup = false;
	if (waits[1].revents)
		read_signals();
}

static u64 end_time(void)
{
	return loop_settings.duration ? loop.started_at + loop_settings.duration : ~0ULL;
}

static void wait_and_follow(void)
{
	bool sleeps = !loop.is_behind || !output_has_room();

	if (sleeps) {
		bool is_blocked = !output_flush();

		hurry(true);
		sleep_until(min(loop.ticked_at + TICK, min(loop.report_due, end_time())),
			    is_blocked);
	}
	tracker_update();
	if (sleeps)
		hurry(false);
}

static int report(u64 now, bool is_last)
{
	const struct period period = { loop.reported_at, now, is_last };
	struct buf *out = output_buf();
	int err = 0;

	if (output.timestamp && !output.json) {
		buf_putc(out, '\n');
		format_time_of_day(out, now);
		buf_putc(out, '\n');
	}
	sources_for_each(source) {
		if (!err && source->report)
			err = source->report(&period);
	}
	rows_interrupt();
	loop.reported_at = now;
	return err;
}

/* A reader that has stalled gets one longer interval, rather than a backlog without bound. */
static int report_when_due(u64 now)
{
	if (now < loop.report_due)
		return 0;
	while (loop.report_due <= now)
		loop.report_due += loop_settings.interval;
	return now < end_time() && output_has_room() ? report(now, false) : 0;
}

static void explain_if_silent(const struct tool *tool)
{
	if (!loop.has_explained && !totals.events && !totals.lost)
		explain_silence(tool);
	loop.has_explained = true;
}

/* A service's metrics outlast a full disk: the last good file stays until there is room again. */
static void write_metrics_when_due(u64 now)
{
	static u64 written_at;
	static bool was_failing;
	bool fails;

	if (now - written_at < METRICS_PERIOD)
		return;
	written_at = now;
	fails = metrics_write();
	if (fails && !was_failing)
		log_warn("%s", log_reason());
	was_failing = fails;
}

static int tick(const struct tool *tool, u64 now)
{
	int err = 0;

	loop.ticked_at = now;
	read_signals();
	tracker_tick(loop.horizon);
	sources_for_each(source) {
		if (!err && source->tick && source_is_active(source))
			err = source->tick(loop.horizon);
	}
	session_update_totals();
	if (totals.lost)
		log_warn_once(
			"events are being lost, and counted; read faster, print less, or raise --buffer-size");
	if (now - loop.started_at > SILENCE)
		explain_if_silent(tool);
	output_flush();
	write_metrics_when_due(now);
	return err ?: perfetto_flush() ?: output_is_broken();
}

/* Returns 0 when the run ends in one of the ordinary ways. */
static int run_until_end(const struct tool *tool)
{
	int result = 0;

	while (!result && !loop.signalled_at && !tracker_roots_are_gone() && !rows_are_complete()) {
		u64 now;

		wait_and_follow();
		take_records();
		now = clock_now();
		if (now >= end_time())
			break;
		if (now - loop.ticked_at >= TICK)
			result = tick(tool, now);
		result = result ?: report_when_due(now);
	}
	return min(result, 0);
}

/* All that is in the ring is printed, unless the user has asked to stop and the reader is slow. */
static void take_last_records(void)
{
	for (take_records(); loop.is_behind && !rows_are_complete(); take_records()) {
		if (!takes_records())
			sleep_until(clock_now() + TICK, true);
		read_signals();
		if (loop.signalled_at && clock_now() - loop.signalled_at > PATIENCE) {
			loop.has_abandoned = true;
			rows_abandon();
		}
	}
}

static int finish(const struct tool *tool)
{
	int err = 0;
	u64 end;

	session_set_live(false);
	end = clock_now();
	tracker_disarm();
	closer_hand_over();
	take_last_records();
	sources_for_each(source) {
		if (!err && source->finish && source_is_active(source))
			err = source->finish();
	}
	err = err ?: report(end, true);
	session_update_totals();
	err = err ?: metrics_write();
	output_flush();
	if (output_is_broken())
		return err;
	if (!err)
		explain_if_silent(tool);
	totals_print(end - loop.started_at);
	return err;
}

static int settle_command(const struct command *command)
{
	bool ended_first = !tracker_is_running(command->pid);
	int status = command_status(command, ended_first);

	if (status < 0)
		log_warn("the command is left running as PID %d", command->pid);
	return ended_first && !loop.signalled_at ? max(status, 0) : 0;
}

int loop_run(const struct tool *tool, struct command *command)
{
	int err = watch_rings() ?: metrics_write() ?: perfetto_open(), finish_err, flush_err;

	if (err)
		return err;
	loop.started_at = loop.ticked_at = loop.reported_at = loop.horizon = clock_now();
	loop.report_due = loop_settings.interval ? loop.started_at + loop_settings.interval : ~0ULL;
	session_set_live(true);
	explain_start(tool);
	if (command->pid) {
		hurry(true);
		err = command_release(command);
		if (err)
			return err;
	}
	/* A failure along the way loses nothing that was collected. */
	err = run_until_end(tool);
	if (err)
		log_failure(err);
	finish_err = finish(tool);
	flush_err = perfetto_flush();
	if (finish_err || err || flush_err)
		return finish_err ?: err ? 1 : flush_err;
	return command->pid ? settle_command(command) : 0;
}
