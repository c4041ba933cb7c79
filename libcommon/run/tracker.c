// SPDX-License-Identifier: MIT
/*
 * The kernel keeps the sets of processes true across fork and exit by itself, which is all that
 * --exact and tracepoints need. It reports each change, and here the links follow. A fork is
 * answered at once from the parent's holdings; whatever needs /proc waits until the ring of
 * changes is empty, so that a burst of them costs one look.
 */
#include "run/tracker.h"

#include "process/procfs.h"
#include "process/selection.h"
#include "report/totals.h"
#include "run/roster.h"
#include "run/tool.h"
#include "trace/closer.h"
#include "trace/links.h"
#include "trace/session.h"
#include "util/clock.h"

#define POLLS_PER_TICK 8
#define SEARCH_PERIOD (2 * NS_PER_SEC) /* for a late change of name, or a clone into a cgroup */
#define CHANGES_PER_UPDATE 256
#define MANY_PROCESSES 48

static pids_t queue; /* to be looked at again */
static struct ring_buffer *changes;
static size_t changes_left;
static bool started;

/* Once the run is on, a process that could not be armed in time or at all counts as late. */
static int account(pid_t pid, int result)
{
	if (!started)
		return result == -ESRCH ? 0 : min(result, 0);
	if (result < 0 && result != -ESRCH)
		log_warn_once("%s (processes that this affects count as late)", log_reason());
	if (result == -ESRCH ? sites_picked() && !selection.exact : result)
		process_count_late(roster_find(pid));
	return 0;
}

static void enqueue(pid_t pid)
{
	struct process *process = roster_find_living(pid);

	if (process ? process->is_queued : pids_contain(&queue, pid))
		return;
	if (account(pid, vec_push(&queue, pid)) || !process)
		return;
	process->is_queued = process->is_stale = true;
}

static void on_fork(pid_t pid, pid_t parent_pid)
{
	const struct process *parent = roster_find(parent_pid);
	struct process *child;

	if (roster_find_living(pid))
		return; /* the first search of /proc saw it */
	child = roster_add(pid);
	if (!child) {
		account(pid, fail_memory());
		return;
	}
	child->in_tree = selection_has_tree();
	child->is_chosen = parent && parent->is_chosen;
	if (child->is_chosen)
		account(pid, process_inherit(child, parent));
	/* The parent may have been chosen only after this fork. */
	if (!child->is_chosen || child->is_stale || selection_has_traits() ||
	    !members_contain(SET_CHOSEN, pid)) {
		child->is_chosen = child->is_chosen && members_contain(SET_CHOSEN, pid);
		enqueue(pid);
	}
}

static void on_loader(pid_t pid, struct process *process)
{
	if (!process || process_note_loader(process))
		enqueue(pid);
}

static void on_end(struct process *process, u64 time)
{
	/* Nobody will know whether its last program had probes. */
	if (process->unseen_execs > 0 && (process->is_chosen || process->in_tree) &&
	    (selection.wait || (selection_has_tree() && sites_picked())))
		process_count_late(process);
	roster_retire(process, time);
}

static int on_change(void *unused __maybe_unused, void *data, size_t size __maybe_unused)
{
	const struct change *change = data;
	pid_t pid = (pid_t)change->pid;
	struct process *process = roster_find_living(pid);

	if (process && (change->kind == CHANGE_EXEC || change->kind == CHANGE_THREAD_EXEC))
		process_note_exec(process, change->kind == CHANGE_THREAD_EXEC);
	if (change->kind >= CHANGE_TASK_START)
		sources_tell_task(pid, change->kind == CHANGE_TASK_START);
	else if (change->kind == CHANGE_MAIN_EXIT)
		process_warn_of_main_exit(pid);
	else if (change->kind == CHANGE_FORK)
		on_fork(pid, (pid_t)change->parent);
	else if (change->kind == CHANGE_MAPS)
		on_loader(pid, process);
	else if (change->kind != CHANGE_EXIT)
		enqueue(pid);
	else if (process)
		on_end(process, change->time);
	return --changes_left ? 0 : -EAGAIN;
}

static void suggest_exact(void)
{
	if (!selection.exact && roster.len > MANY_PROCESSES && sites_picked() &&
	    tracker_count() > MANY_PROCESSES)
		log_warn_once(
			"each process that is armed by itself slows the others' probes; with this many, --exact is cheaper");
}

void tracker_update(void)
{
	changes_left = CHANGES_PER_UPDATE;
	ring_buffer__consume(changes);
	vec_for_each(pid, &queue)
		account(*pid, roster_consider(*pid));
	queue.len = 0;
}

/* Returns whether any was new. A child of one that was not enrolled yet is in the next search. */
static int enrol_tree(const pids_t *pids)
{
	int err = 0, found = 0;

	vec_for_each(pid, pids) {
		struct process *process;

		if (err || roster_find(*pid))
			continue;
		process = roster_add(*pid);
		if (process)
			process->in_tree = true;
		/* One that the kernel has enrolled passes that on to its children by itself. */
		found += !members_contain(SET_TREE, *pid);
		err = process ? account(*pid, roster_enrol(process, SET_TREE)) : fail_memory();
	}
	return err ?: found;
}

static int search_tree(void)
{
	pids_t pids = {};
	int result = enrol_tree(&selection.roots);

	while (result > 0 && !selection.no_children) {
		result = selection_list_tree(&pids) ?: enrol_tree(&pids);
		pids.len = 0;
	}
	map_for_each(struct process, process, &roster) {
		if (result >= 0 && !process->gone_at)
			result = vec_push(&pids, process->pid);
	}
	vec_for_each(pid, &pids) {
		if (result >= 0)
			result = account(*pid, roster_consider(*pid));
	}
	vec_free(&pids);
	return min(result, 0);
}

static int search_all(void)
{
	pids_t pids = {};
	int err = proc_list_processes(&pids);

	vec_for_each(pid, &pids) {
		if (!err && !roster_find_living(*pid))
			err = account(*pid, roster_consider(*pid));
	}
	vec_free(&pids);
	return err;
}

int tracker_start(pid_t command)
{
	int err = roster_open();

	changes = ring_buffer__new(session_changes_fd(), on_change, NULL, NULL);
	if (!err && !changes)
		err = fail_load(-errno, "following processes");
	if (!err && command)
		err = roster_add_command(command);
	if (!err && selection.roots.len > !!command)
		err = search_tree();
	else if (!err && !command)
		err = search_all();
	started = true;
	if (!err)
		suggest_exact();
	return err;
}

/* The ring of changes overflowed, so compare the table with the kernel's sets. */
static void recover(void)
{
	pids_t pids = {};

	map_for_each(struct process, process, &roster) {
		if (process->gone_at)
			continue;
		if (members_contain(process->in_tree ? SET_TREE : SET_CHOSEN, process->pid))
			enqueue(process->pid);
		else
			roster_retire(process, clock_now());
	}
	account(0, members_list(selection_has_tree() ? SET_TREE : SET_CHOSEN, &pids));
	vec_for_each(pid, &pids)
		on_fork(*pid, 0);
	vec_free(&pids);
}

static void search_when_due(u64 now)
{
	static u64 lost_seen, searched_at;
	u64 lost = session_state()->counters[COUNTER_CHANGES_LOST];
	bool overflowed = lost != lost_seen;

	if (overflowed) {
		log_warn_once(
			"processes change faster than they can be followed; those missed count as late");
		totals.late += lost - lost_seen;
		lost_seen = lost;
		recover();
	}
	searched_at = searched_at ?: now;
	if (!overflowed && now - searched_at < SEARCH_PERIOD)
		return;
	searched_at = now;
	suggest_exact();
	if (!selection_has_tree() && (overflowed || selection_has_traits()))
		account(0, search_all());
}

static void abandon_if_overwritten(struct module *module)
{
	if (!module_check_file(module))
		return;
	map_for_each(struct process, process, &roster)
		process_disarm_module(process, module);
	links_close_now(&module->links);
	log_warn("%s was overwritten, and is no longer traced; start again", module->binary->path);
}

void tracker_tick(u64 horizon)
{
	u64 now = clock_now();
	size_t polls = 0;

	map_for_each(struct process, process, &roster) {
		if (process->gone_at) {
			if (process->gone_at < horizon)
				roster_reap(process);
			continue;
		}
		if (process->is_chosen && process_needs_poll(process, now) &&
		    polls++ < POLLS_PER_TICK) {
			process->scanned_at = now;
			enqueue(process->pid);
		}
	}
	search_when_due(now);
	modules_for_each(module)
		abandon_if_overwritten(module);
	modules_collect(horizon);
	if (!tracker_roots_are_gone())
		closer_flush();
}

bool tracker_roots_are_gone(void)
{
	return selection_has_tree() && !roster_has_roots();
}

bool tracker_is_running(pid_t pid)
{
	return roster_find_living(pid);
}

void tracker_count_late(pid_t pid)
{
	process_count_late(roster_find(pid));
}

size_t tracker_count(void)
{
	size_t count = 0;

	map_for_each(struct process, process, &roster)
		count += process->is_chosen && !process->gone_at;
	return count;
}

bool process_has_site(pid_t pid, const struct source *source, u32 tag)
{
	const struct process *process = roster_find(pid);

	return process && process_holds_site(process, source, tag);
}

void tracker_disarm(void)
{
	map_for_each(struct process, process, &roster)
		process_disarm(process, true);
	modules_for_each(module)
		links_close(&module->links, true);
}

void tracker_stop(void)
{
	roster_close();
	ring_buffer__free(changes);
	changes = NULL;
	vec_free(&queue);
}
