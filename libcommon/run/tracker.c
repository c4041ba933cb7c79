// SPDX-License-Identifier: MIT
/*
 * The kernel keeps the sets of processes up to date across fork and exit by itself, which is all
 * that --exact and tracepoints need. It also reports each change, so that the links can follow
 * here. A child is armed at once from its parent's list of files. Whatever needs /proc is queued
 * until the ring of changes is empty, so that a burst of changes costs one scan.
 */
#include "run/tracker.h"

#include <limits.h>
#include <stdio.h>

#include "process/procfs.h"
#include "process/selection.h"
#include "report/totals.h"
#include "trace/arg_check.h"
#include "trace/closer.h"
#include "trace/links.h"
#include "trace/watch.h"
#include "util/clock.h"

#define POLLS_PER_TICK 8
#define SEARCH_PERIOD (2 * NS_PER_SEC) /* for a late change of name, or a clone into a cgroup */
#define CHANGES_PER_UPDATE 256
#define MANY_PROCESSES 48

/* Once the run is on, a process that could not be armed in time or at all counts as late. */
static int account(struct tracker *tracker, pid_t pid, int result)
{
	if (!tracker->has_started)
		return result == -ESRCH ? 0 : min(result, 0);
	if (result < 0 && result != -ESRCH)
		log_warn_once("%s (processes that this affects count as late)", log_reason());
	if (result == -ESRCH ? tracker->session->user_sites && !selection.exact : result)
		process_count_late(process_find(tracker->session, pid));
	return 0;
}

static void enqueue(struct tracker *tracker, pid_t pid)
{
	struct process *process = process_find_living(tracker->session, pid);

	if (process ? process->is_queued : pids_contain(&tracker->queue, pid))
		return;
	if (account(tracker, pid, vec_push(&tracker->queue, pid)) || !process)
		return;
	process->is_queued = process->is_stale = true;
}

static void on_fork(struct tracker *tracker, pid_t pid, pid_t parent_pid)
{
	const struct process *parent = process_find(tracker->session, parent_pid);
	struct process *child;

	if (process_find_living(tracker->session, pid))
		return; /* the first search of /proc saw it */
	child = process_add(tracker->session, pid);
	if (!child) {
		account(tracker, pid, fail_memory());
		return;
	}
	child->in_tree = selection_has_tree();
	child->is_chosen = parent && parent->is_chosen;
	if (child->is_chosen)
		account(tracker, pid, process_inherit(child, parent));
	/* The parent may have been chosen only after this fork. */
	if (!child->is_chosen || child->is_stale || selection_has_traits() ||
	    !members_contain(tracker->session, SET_CHOSEN, pid)) {
		child->is_chosen =
			child->is_chosen && members_contain(tracker->session, SET_CHOSEN, pid);
		enqueue(tracker, pid);
	}
}

static void on_loader(struct tracker *tracker, pid_t pid, struct process *process)
{
	if (!process || process_note_loader(process))
		enqueue(tracker, pid);
}

static void on_end(struct tracker *tracker, struct process *process, u64 time)
{
	/* It exited before its last program was scanned, and that may have had probes. */
	if (process->unseen_execs > 0 && (process->is_chosen || process->in_tree) &&
	    (selection.wait || (selection_has_tree() && tracker->session->user_sites)))
		process_count_late(process);
	process_note_end(process);
	roster_retire(&tracker->roster, process, time);
}

static int on_change(void *context, void *data, size_t size __maybe_unused)
{
	struct tracker *tracker = context;
	const struct change *change = data;
	pid_t pid = (pid_t)change->pid;
	struct process *process = process_find_living(tracker->session, pid);

	if (process && (change->kind == CHANGE_EXEC || change->kind == CHANGE_THREAD_EXEC))
		process_note_exec(process, change->kind == CHANGE_THREAD_EXEC);
	if (process && (change->kind == CHANGE_EXEC || change->kind == CHANGE_MAPS) &&
	    (tracker->roster.expects_sites || process_awaits_semaphores(process)))
		race_join(&tracker->race, change->cpu);
	if (change->kind >= CHANGE_TASK_START)
		consumers_tell(tracker->session, thread, pid, change->kind == CHANGE_TASK_START);
	else if (change->kind == CHANGE_MAIN_EXIT && process)
		process_note_main_exit(process);
	else if (change->kind == CHANGE_FORK)
		on_fork(tracker, pid, (pid_t)change->parent);
	else if (change->kind == CHANGE_MAPS)
		on_loader(tracker, pid, process);
	else if (change->kind != CHANGE_EXIT)
		enqueue(tracker, pid);
	else if (process)
		on_end(tracker, process, change->time);
	return --tracker->changes_left ? 0 : -EAGAIN;
}

static void suggest_exact(struct tracker *tracker)
{
	if (!selection.exact && tracker->session->processes.len > MANY_PROCESSES &&
	    tracker->session->user_sites && tracker_count(tracker) > MANY_PROCESSES)
		log_warn_once(
			"each process that is armed by itself slows the others' probes; with this many, --exact is cheaper");
}

void tracker_update(struct tracker *tracker)
{
	tracker->updated_at = clock_now();
	tracker->changes_left = CHANGES_PER_UPDATE;
	ring_buffer__consume(tracker->changes);
	vec_for_each(pid, &tracker->queue)
		account(tracker, *pid, roster_consider(&tracker->roster, *pid));
	tracker->queue.len = 0;
}

/* Returns how many were new. Children that they forked before this are found by the next search. */
static int enrol_tree(struct tracker *tracker, const pids_t *pids)
{
	int err = 0, found = 0;

	vec_for_each(pid, pids) {
		struct process *process;

		if (err || process_find(tracker->session, *pid))
			continue;
		process = process_add(tracker->session, *pid);
		if (process)
			process->in_tree = true;
		/* The kernel enrols the children of a member by itself. */
		found += !members_contain(tracker->session, SET_TREE, *pid);
		err = process ? account(tracker, *pid,
					roster_enrol(&tracker->roster, process, SET_TREE)) :
				fail_memory();
	}
	return err ?: found;
}

static int search_tree(struct tracker *tracker)
{
	pids_t pids = {};
	int result = enrol_tree(tracker, &selection.roots);

	while (result > 0 && !selection.no_children) {
		result = selection_list_tree(&pids) ?: enrol_tree(tracker, &pids);
		pids.len = 0;
	}
	map_for_each(struct process, process, &tracker->session->processes) {
		if (result >= 0 && !process->gone_at)
			result = vec_push(&pids, process->pid);
	}
	vec_for_each(pid, &pids) {
		if (result >= 0)
			result = account(tracker, *pid, roster_consider(&tracker->roster, *pid));
	}
	vec_free(&pids);
	return min(result, 0);
}

static int search_all(struct tracker *tracker)
{
	pids_t pids = {};
	int err = proc_list_processes(&pids);

	vec_for_each(pid, &pids) {
		if (!err && !process_find_living(tracker->session, *pid))
			err = account(tracker, *pid, roster_consider(&tracker->roster, *pid));
	}
	vec_free(&pids);
	return err;
}

int tracker_start(struct tracker *tracker, pid_t command)
{
	int err = lifecycle_start(&tracker->lifecycle, tracker->session);

	err = err ?: roster_open(&tracker->roster, tracker->session);
	tracker->changes = ring_buffer__new(tracker->session->changes, on_change, tracker, NULL);
	if (!err && !tracker->changes)
		err = fail_load(-errno, "following processes");
	if (!err && command)
		err = roster_add_command(&tracker->roster, command);
	if (!err && selection.roots.len > !!command)
		err = search_tree(tracker);
	else if (!err && !command)
		err = search_all(tracker);
	tracker->has_started = true;
	err = err ?: user_args_check(tracker->session);
	if (!err)
		suggest_exact(tracker);
	return err;
}

/* The ring of changes overflowed, so compare the table with the kernel's sets. */
static void recover(struct tracker *tracker)
{
	pids_t pids = {};

	map_for_each(struct process, process, &tracker->session->processes) {
		if (process->gone_at)
			continue;
		if (members_contain(tracker->session, process->in_tree ? SET_TREE : SET_CHOSEN,
				    process->pid))
			enqueue(tracker, process->pid);
		else
			roster_retire(&tracker->roster, process, clock_now());
	}
	account(tracker, 0,
		members_list(tracker->session, selection_has_tree() ? SET_TREE : SET_CHOSEN,
			     &pids));
	vec_for_each(pid, &pids)
		on_fork(tracker, *pid, 0);
	vec_free(&pids);
}

static void search_when_due(struct tracker *tracker, u64 now)
{
	u64 lost = tracker->session->state->counters[COUNTER_CHANGES_LOST];
	bool overflowed = lost != tracker->changes_lost;

	if (overflowed) {
		log_warn_once(
			"processes change faster than they can be followed; those missed count as late");
		totals.late += lost - tracker->changes_lost;
		tracker->changes_lost = lost;
		recover(tracker);
	}
	tracker->searched_at = tracker->searched_at ?: now;
	if (!overflowed && now - tracker->searched_at < SEARCH_PERIOD)
		return;
	tracker->searched_at = now;
	suggest_exact(tracker);
	if (!selection_has_tree() && (overflowed || selection_has_traits()))
		account(tracker, 0, search_all(tracker));
}

/* Processes may have come and gone unseen while a file was not armed, so the gap counts as one. */
static void disarm_changed_file(struct tracker *tracker, struct binary *binary)
{
	map_for_each(struct process, process, &tracker->session->processes)
		process_disarm_file(process, binary);
	links_close(tracker->session, &binary->links, true);
	closer_flush();
	binary->watch.contents = CONTENTS_DISARMED;
	if (!binary->user_sites)
		return;
	totals.late++;
	log_warn(
		"%s was overwritten, and is disarmed until that is finished; a process that loaded it just now may have stray breakpoints, so replace traced files with mv",
		binary->path);
}

/* Finds the processes that have mapped a file while it was not armed. */
static void rescan(struct tracker *tracker)
{
	map_for_each(struct process, process, &tracker->session->processes) {
		if (process->is_chosen && !process->gone_at)
			enqueue(tracker, process->pid);
	}
	if (!selection_has_tree())
		account(tracker, 0, search_all(tracker));
}

static void arm_new_contents(struct tracker *tracker, struct binary *old)
{
	struct session *session = tracker->session;
	struct binary *new = NULL;
	int err;

	/* The kernel keeps a copy of each probed instruction until its last link is gone. */
	if (old->sites.len) {
		closer_flush();
		closer_wait();
	}
	err = file_read_again(session, old, &new);
	if (old->watch.contents != CONTENTS_REPLACED)
		return;
	if (new)
		roster_replace_file(&tracker->roster, old, new);
	if (new && (old->is_armed || old->is_named))
		err = min(links_arm_file(new), 0);
	account(tracker, 0, err);
	map_for_each(struct process, process, &session->processes)
		account(tracker, process->pid, process_replace_file(process, old, new));
	if (!new)
		return;
	rescan(tracker);
	if (old->user_sites || new->user_sites)
		log_line("%s has been read again, and has %zu site%s.", new->path, new->user_sites,
			 plural(new->user_sites));
	file_put(new);
}

static struct binary *find_settled_file(struct session *session)
{
	map_for_each(struct binary *, file, &session->files) {
		if ((*file)->watch.contents != CONTENTS_DISARMED)
			continue;
		session->has_changed_files = true;
		if (watch_is_settled(*file))
			return *file;
	}
	return NULL;
}

void tracker_follow_writes(struct tracker *tracker)
{
	struct session *session = tracker->session;
	struct binary *settled;

	watch_read(session);
	if (!session->has_changed_files)
		return;
	session->has_changed_files = false;
	map_for_each(struct binary *, file, &session->files) {
		if ((*file)->watch.contents == CONTENTS_CHANGED)
			disarm_changed_file(tracker, *file);
	}
	/* One at a time, since the next write may have to be answered first. */
	settled = find_settled_file(session);
	if (settled)
		arm_new_contents(tracker, settled);
}

static void follow_replacement(struct tracker *tracker)
{
	struct file_id old;
	struct binary *new = selection_open_replacement(&old);
	char path[PATH_MAX];

	if (!new)
		return;
	snprintf(path, sizeof(path), "%s", new->path);
	totals.late++; /* as in disarm_changed_file() */
	account(tracker, 0, roster_pin_replacement(&tracker->roster, &old, new));
	rescan(tracker);
	log_line("%s was replaced, and the new file is traced too.", path);
}

/* For the changes that inotify does not report. */
static void poll_files(struct tracker *tracker)
{
	map_for_each(struct binary *, file, &tracker->session->files) {
		if ((*file)->sites.len && watch_check(tracker->session, *file))
			account(tracker, 0, links_follow_copy_up(*file));
	}
	follow_replacement(tracker);
}

void tracker_tick(struct tracker *tracker, u64 horizon)
{
	u64 now = clock_now();
	size_t polls = 0;

	map_for_each(struct process, process, &tracker->session->processes) {
		if (process->gone_at) {
			if (process->gone_at < horizon)
				process_remove(process);
			continue;
		}
		if (process->is_chosen && process_needs_poll(process, now) &&
		    polls++ < POLLS_PER_TICK) {
			process->scanned_at = now;
			enqueue(tracker, process->pid);
		}
	}
	search_when_due(tracker, now);
	if (user_args_check(tracker->session))
		log_warn_once("%s", log_reason());
	poll_files(tracker);
	files_collect(tracker->session, horizon);
	if (!tracker_roots_are_gone(tracker))
		closer_flush();
}

bool tracker_roots_are_gone(const struct tracker *tracker)
{
	return selection_has_tree() && !tracker->roster.running_roots.len;
}

size_t tracker_count(const struct tracker *tracker)
{
	size_t count = 0;

	map_for_each(struct process, process, &tracker->session->processes)
		count += process->is_chosen && !process->gone_at;
	return count;
}

void tracker_disarm(struct tracker *tracker)
{
	map_for_each(struct process, process, &tracker->session->processes)
		process_disarm(process, true);
	map_for_each(struct binary *, file, &tracker->session->files)
		links_close(tracker->session, &(*file)->links, true);
}

void tracker_stop(struct tracker *tracker)
{
	roster_close(&tracker->roster);
	ring_buffer__free(tracker->changes);
	vec_free(&tracker->queue);
}
