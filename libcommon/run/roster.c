// SPDX-License-Identifier: MIT
/* Applies the selection to one process at a time. */
#include "run/roster.h"

#include "process/procfs.h"
#include "process/selection.h"
#include "trace/links.h"
#include "util/clock.h"

void roster_retire(struct roster *roster, struct process *process, u64 time)
{
	members_remove(roster->session, SET_TREE, process->pid);
	members_remove(roster->session, SET_CHOSEN, process->pid);
	process_disarm(process, false);
	process->gone_at = time;
	for (size_t i = roster->running_roots.len; i-- > 0;) {
		if (roster->running_roots.items[i] == process->pid)
			vec_remove(&roster->running_roots, i);
	}
}

static void announce_threads(const struct process *process)
{
	pids_t tids = {};

	consumers_for_each(consumer, process->session) {
		if (consumer->type->thread && !tids.len)
			proc_list_threads(process->pid, &tids);
	}
	vec_for_each(tid, &tids)
		consumers_tell(process->session, thread, *tid, true);
	vec_free(&tids);
}

/* The kernel reports an exit only of a member, so check afterwards that it is still running. */
int roster_enrol(struct roster *roster, struct process *process, enum process_set set)
{
	struct process_stat stat;
	int err = members_add(roster->session, set, process->pid);

	if (!err && set == SET_CHOSEN)
		announce_threads(process);
	if (err)
		return err;
	err = proc_stat(process->pid, &stat);
	if (err && err != -ESRCH)
		return fail(-err,
			    "cannot read the state of process %d: %s; raise ulimit -n, or try sudo",
			    process->pid, strerror(-err));
	if (!err && !stat.has_exited)
		return 0;
	roster_retire(roster, process, clock_now());
	return fail(ESRCH, "process %d has exited; choose one that is running", process->pid);
}

static int hold_pinned(struct roster *roster, struct process *process)
{
	int armed = 0;

	vec_for_each(file, &roster->pinned) {
		int result = process_hold(process, *file);

		if (result < 0)
			return result;
		armed += result;
	}
	return armed;
}

static void unchoose(struct roster *roster, struct process *process)
{
	if (!process->in_tree) {
		process_disarm(process, true);
		roster_retire(roster, process, clock_now());
	} else if (process->is_chosen) {
		members_remove(roster->session, SET_CHOSEN, process->pid);
		process_release(process);
	}
	process->is_chosen = false;
}

static bool should_choose(pid_t pid, const struct process *process)
{
	if (selection_has_tree())
		return process && process->in_tree && selection_has_traits_of(pid);
	return selection_has_traits_of(pid) &&
	       (selection_has_traits() || selection_is_mapped_by(pid));
}

/* Returns whether it armed or chose anything that was running already. */
static int arm(struct roster *roster, struct process *process)
{
	int err = process->is_chosen ? 0 : roster_enrol(roster, process, SET_CHOSEN);
	int armed = !process->is_chosen && selection_has_traits(), result;

	if (err)
		return err;
	process->is_chosen = true;
	if (selection_needs_mapping()) {
		result = hold_pinned(roster, process);
		if (result < 0 || !selection_is_mapped_by(process->pid)) {
			process->is_stale = false;
			return min(result, 0);
		}
		err = members_add(roster->session, SET_MAPPER, process->pid);
	}
	result = err ?: process_scan(process);
	return result < 0 ? result : armed || result;
}

int roster_consider(struct roster *roster, pid_t pid)
{
	struct process *process = process_find_living(roster->session, pid);

	if (process)
		process->is_queued = false;
	if (!should_choose(pid, process)) {
		if (process)
			unchoose(roster, process);
		return 0;
	}
	process = process ?: process_add(roster->session, pid);
	return process ? arm(roster, process) : fail_memory();
}

/* Takes over @binary. */
static int pin(struct roster *roster, struct binary *binary)
{
	struct binary *file;
	int err = file_adopt(roster->session, binary, &file);

	err = err ?: vec_push(&roster->pinned, file);
	return err ?: min(links_arm_file(file), 0);
}

static int pin_files(struct roster *roster)
{
	binaries_t binaries = {};
	int err = selection_list_files(&binaries);

	for (size_t i = 0; !err && i < binaries.len; i++) {
		err = pin(roster, binaries.items[i]);
		binaries.items[i] = NULL;
	}
	binaries_free(&binaries);
	return err;
}

int roster_pin_replacement(struct roster *roster, const struct file_id *old, struct binary *new)
{
	for (size_t i = roster->pinned.len; i-- > 0;) {
		if (same_file(&roster->pinned.items[i]->id, old)) {
			file_put(roster->pinned.items[i]);
			vec_remove(&roster->pinned, i);
			break;
		}
	}
	return pin(roster, new);
}

static void replace_in(binaries_t *files, struct binary *old, struct binary *new)
{
	vec_for_each(file, files) {
		if (*file == old) {
			file_put(old);
			file_get(*file = new);
		}
	}
}

void roster_replace_file(struct roster *roster, struct binary *old, struct binary *new)
{
	replace_in(&roster->pinned, old, new);
	replace_in(&roster->expected, old, new);
}

/*
 * Reading a program's files and loading the BPF programs for them can take longer than a curl in a
 * script runs. A failure is left for the process that maps the file, if one ever does.
 */
static void read_expected_files(struct roster *roster)
{
	binaries_t binaries = {};

	locate_mentioned(selection.command, &binaries);
	vec_for_each(binary, &binaries) {
		struct binary *file;

		if (file_adopt(roster->session, *binary, &file) ||
		    vec_push(&roster->expected, file))
			continue;
		links_prepare(file);
		roster->expects_sites |= file->user_sites && file->users == 1; /* not pinned */
	}
	vec_free(&binaries);
}

/* It still maps the tool, so there is nothing to scan. */
int roster_add_command(struct roster *roster, pid_t pid)
{
	struct process *process = process_add(roster->session, pid);
	int err = process ? roster_enrol(roster, process, SET_TREE) : fail_memory();

	if (err)
		return err;
	process->in_tree = true;
	process->scanned_at = clock_now();
	if (selection_has_traits())
		return 0;
	process->is_chosen = true;
	process->unseen_execs = -1;
	return roster_enrol(roster, process, SET_CHOSEN) ?: min(hold_pinned(roster, process), 0);
}

int roster_open(struct roster *roster, struct session *session)
{
	int err;

	roster->session = session;
	err = pin_files(roster);
	if (!err && selection.command)
		read_expected_files(roster);
	vec_for_each(root, &selection.roots)
		err = err ?: vec_push(&roster->running_roots, *root);
	return err;
}

void roster_close(struct roster *roster)
{
	vec_free(&roster->pinned);
	vec_free(&roster->expected);
	vec_free(&roster->running_roots);
}
