// SPDX-License-Identifier: MIT
#include "run/roster.h"

#include "process/procfs.h"
#include "process/selection.h"
#include "trace/links.h"
#include "trace/session.h"
#include "util/clock.h"

struct map roster;
static VEC(struct module *) pinned; /* those of -b and of the command */
static pids_t running_roots;

struct process *roster_find(pid_t pid)
{
	return map_find(&roster, &pid, sizeof(pid));
}

struct process *roster_find_living(pid_t pid)
{
	struct process *process = roster_find(pid);

	return process && !process->gone_at ? process : NULL;
}

void roster_reap(struct process *process)
{
	sources_for_each(source) {
		if (source->forget && source_is_active(source))
			source->forget(process->pid);
	}
	process_release(process);
	map_remove(&roster, process);
}

struct process *roster_add(pid_t pid)
{
	struct process *process = roster_find(pid);

	if (process)
		roster_reap(process); /* the PID's last owner */
	process = map_add(&roster, &pid, sizeof(pid), sizeof(*process));
	if (process)
		process->pid = pid;
	return process;
}

void roster_retire(struct process *process, u64 time)
{
	members_remove(SET_TREE, process->pid);
	members_remove(SET_CHOSEN, process->pid);
	process_disarm(process, false);
	process->gone_at = time;
	for (size_t i = running_roots.len; i-- > 0;) {
		if (running_roots.items[i] == process->pid)
			vec_remove(&running_roots, i);
	}
}

/* From here on the kernel reports its exit, so this is the last moment at which to check. */
int roster_enrol(struct process *process, enum process_set set)
{
	struct process_stat stat;
	int err = members_add(set, process->pid);

	if (!err && set == SET_CHOSEN)
		sources_tell_process(process->pid);
	if (err)
		return err;
	err = proc_stat(process->pid, &stat);
	if (err && err != -ESRCH)
		return fail(-err,
			    "cannot read the state of process %d: %s; raise ulimit -n, or try sudo",
			    process->pid, strerror(-err));
	if (!err && !stat.has_exited)
		return 0;
	roster_retire(process, clock_now());
	return fail(ESRCH, "process %d has exited; choose one that is running", process->pid);
}

static int hold_pinned(struct process *process)
{
	int armed = 0;

	vec_for_each(module, &pinned) {
		int result = process_hold(process, *module);

		if (result < 0)
			return result;
		armed += result;
	}
	return armed;
}

static void unchoose(struct process *process)
{
	if (!process->in_tree) {
		process_disarm(process, true);
		roster_retire(process, clock_now());
	} else if (process->is_chosen) {
		members_remove(SET_CHOSEN, process->pid);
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
static int arm(struct process *process)
{
	int err = process->is_chosen ? 0 : roster_enrol(process, SET_CHOSEN);
	int armed = !process->is_chosen && selection_has_traits(), result;

	if (err)
		return err;
	process->is_chosen = true;
	if (selection_needs_mapping()) {
		result = hold_pinned(process);
		if (result < 0 || !selection_is_mapped_by(process->pid)) {
			process->is_stale = false;
			return min(result, 0);
		}
		err = members_add(SET_MAPPER, process->pid);
	}
	result = err ?: process_scan(process);
	return result < 0 ? result : armed || result;
}

int roster_consider(pid_t pid)
{
	struct process *process = roster_find_living(pid);

	if (process)
		process->is_queued = false;
	if (!should_choose(pid, process)) {
		if (process)
			unchoose(process);
		return 0;
	}
	process = process ?: roster_add(pid);
	return process ? arm(process) : fail_memory();
}

static int pin_files(void)
{
	binaries_t binaries = {};
	int err = selection_list_files(&binaries);

	vec_for_each(binary, &binaries) {
		struct module *module;

		if (err)
			break;
		err = module_of_binary(*binary, &module);
		*binary = NULL;
		err = err ?: vec_push(&pinned, module);
		err = err ?: min(links_arm_file(module), 0);
	}
	binaries_free(&binaries);
	return err;
}

/* What it maps says nothing yet. */
int roster_add_command(pid_t pid)
{
	struct process *process = roster_add(pid);
	int err = process ? roster_enrol(process, SET_TREE) : fail_memory();

	if (err)
		return err;
	process->in_tree = true;
	process->scanned_at = clock_now();
	if (selection_has_traits())
		return 0;
	process->is_chosen = true;
	process->unseen_execs = -1;
	return roster_enrol(process, SET_CHOSEN) ?: min(hold_pinned(process), 0);
}

int roster_open(void)
{
	int err = pin_files();

	vec_for_each(root, &selection.roots)
		err = err ?: vec_push(&running_roots, *root);
	return err;
}

bool roster_has_roots(void)
{
	return running_roots.len;
}

void roster_close(void)
{
	map_for_each(struct process, process, &roster)
		process_release(process);
	map_free(&roster);
	vec_free(&pinned);
	vec_free(&running_roots);
}
