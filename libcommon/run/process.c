// SPDX-License-Identifier: MIT
#include "run/process.h"

#include "process/selection.h"
#include "report/totals.h"
#include "run/loader.h"
#include "trace/links.h"
#include "util/clock.h"

#define POLL_PERIOD (200 * NS_PER_MS) /* of a process whose loader is not hooked */
#define SCAN_SHARE 20 /* in the long run, scans of a process take one part in this many */
#define SCAN_BURST (200 * NS_PER_MS)

struct scan {
	struct process *process;
	size_t mappings, new_files;
	int armed;
	bool is_incomplete;
};

void process_count_late(struct process *process)
{
	totals.late += !process || !process->is_late;
	if (process)
		process->is_late = true;
}

void process_warn_of_main_exit(pid_t pid)
{
	if (!selection.exact)
		log_warn_once(
			"the main thread of process %d has exited, and the kernel may not keep probes armed for such a process; use --exact",
			pid);
}

static struct holding *find_holding(const struct process *process, const struct file_id *id)
{
	vec_for_each(holding, &process->holdings) {
		if (same_file(&holding->module->id, id))
			return holding;
	}
	return NULL;
}

static int arm_holding(const struct process *process, struct holding *holding)
{
	vec_for_each(other, &process->holdings) {
		if (other->links.len && holding->module->sites.len &&
		    is_same_lower_file(holding->module, other->module))
			return 0;
	}
	return links_arm(holding->module, process->pid, &holding->links);
}

int process_hold(struct process *process, struct module *module)
{
	struct holding *holding = find_holding(process, &module->id);

	if (holding)
		return 0;
	if (vec_push(&process->holdings, (struct holding){ .module = module, .is_mapped = true }))
		return -ENOMEM;
	module_get(module);
	process->is_hooked |= loader_is_hooked(module);
	holding = &process->holdings.items[process->holdings.len - 1];
	if (!module->shadowed)
		return arm_holding(process, holding);
	holding->is_pending = process->is_stale = true;
	return links_arm_file(module);
}

int process_inherit(struct process *child, const struct process *parent)
{
	int armed = 0;

	child->is_stale = parent->is_stale;
	child->scanned_at = parent->scanned_at;
	child->files = parent->files;
	/* The user's sites first: the child is running already. */
	for (int wanted = true; wanted >= false; wanted--) {
		vec_for_each(holding, &parent->holdings) {
			int result = !!holding->module->user_sites == wanted ?
					     process_hold(child, holding->module) :
					     0;

			if (result < 0)
				return result;
			armed += result;
		}
	}
	sources_tell_maps(child->pid, parent->pid);
	return armed;
}

static int note_mapped(struct scan *scan, const struct mapping *mapping)
{
	struct holding *holding = find_holding(scan->process, &mapping->file);
	int result = 0;

	holding->is_mapped = true;
	if (holding->is_pending && module_is_ready(holding->module, mapping)) {
		holding->is_pending = false;
		result = arm_holding(scan->process, holding);
	}
	if (holding->was_armed_early) {
		log_warn_once(
			"process %d loaded %s again, and its probes with semaphores may stay off; link it with -z separate-loadable-segments",
			scan->process->pid, mapping->path);
		process_count_late(scan->process);
	}
	scan->is_incomplete |= holding->is_pending;
	scan->armed += max(result, 0);
	return min(result, 0);
}

static int hold_mapping(const struct mapping *mapping, void *data)
{
	struct scan *scan = data;
	struct module *module;
	int result;

	scan->mappings++;
	if (mapping->pid != scan->process->pid)
		process_warn_of_main_exit(scan->process->pid);
	if (find_holding(scan->process, &mapping->file))
		return note_mapped(scan, mapping);
	result = module_of_mapping(mapping, &module);
	if (result == -ENOENT || result == -ESTALE || result == -ESRCH)
		return 0; /* unmapped since */
	if (result == -EACCES) {
		log_warn_once("%s", log_reason());
		return 0;
	}
	if (result)
		return result;
	scan->new_files++;
	result = process_hold(scan->process, module);
	module_put(module);
	scan->armed += max(result, 0);
	return min(result, 0) ?: note_mapped(scan, mapping);
}

static void let_go(struct holding *holding)
{
	links_close(&holding->links, holding->module->user_sites);
	module_put(holding->module);
}

/* A library that is still on disk stays armed, so that no hit is missed when it is loaded again. */
static void drop_unmapped(struct process *process)
{
	for (size_t i = process->holdings.len; i-- > 0;) {
		struct holding *holding = &process->holdings.items[i];

		if (!holding->is_mapped &&
		    (!holding->module->sites.len || holding->module->shadowed ||
		     module_is_deleted(holding->module))) {
			let_go(holding);
			vec_remove(&process->holdings, i);
		}
	}
}

static void count_unseen_library(struct process *process)
{
	if (selection.wait || sites_picked())
		process_count_late(process);
}

/* If the loader did more than the maps show, a library came and went, with who knows what probes.
 */
static void account_for_loader(struct process *process, size_t new_files)
{
	long gone = (long)(process->files + new_files);

	process->files = 0;
	vec_for_each(holding, &process->holdings)
		process->files += holding->is_mapped;
	gone -= (long)process->files;
	if (process->loader_calls / 2 >= new_files + labs(gone) + 2)
		count_unseen_library(process);
	process->loader_calls = 0;
}

int process_scan(struct process *process)
{
	struct scan scan = { .process = process };
	bool was_hooked = process->is_hooked;
	u64 cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
	int err;

	process->is_put_off = false;
	process->scanned_at = clock_now();
	vec_for_each(holding, &process->holdings)
		holding->is_mapped = false;
	err = maps_each(process->pid, hold_mapping, &scan);
	/* Again, for what was loaded between the reading and the hook. */
	if (!err && process->is_hooked && !was_hooked)
		err = maps_each(process->pid, hold_mapping, &scan);
	if (!err && scan.mappings) {
		process->is_stale = scan.is_incomplete;
		process->unseen_execs = min(process->unseen_execs, 0);
		account_for_loader(process, scan.new_files);
		drop_unmapped(process);
		sources_tell_maps(process->pid, 0);
	}
	cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time;
	process->paid_up_at = max(process->paid_up_at, process->scanned_at) + SCAN_SHARE * cpu_time;
	return err ?: scan.armed;
}

static bool has_credit(const struct process *process, u64 now)
{
	return process->paid_up_at < now + SCAN_SHARE * SCAN_BURST;
}

bool process_note_loader(struct process *process)
{
	process->loader_calls++;
	if (has_credit(process, clock_now()))
		return true;
	process->is_put_off = process->is_stale = true;
	count_unseen_library(process);
	return false;
}

bool process_holds_site(const struct process *process, const struct source *source, u32 tag)
{
	vec_for_each(holding, &process->holdings) {
		vec_for_each(site, &holding->module->sites) {
			if ((*site)->source == source && (*site)->tag == tag)
				return true;
		}
	}
	return false;
}

bool process_needs_poll(const struct process *process, u64 now)
{
	if (process->is_put_off)
		return has_credit(process, now);
	vec_for_each(holding, &process->holdings) {
		if (holding->is_pending && process->is_stale)
			return true;
	}
	return !process->is_hooked && now - process->scanned_at > POLL_PERIOD;
}

void process_disarm(struct process *process, bool is_running)
{
	vec_for_each(holding, &process->holdings)
		links_close(&holding->links, is_running && holding->module->user_sites);
}

void process_disarm_module(struct process *process, const struct module *module)
{
	struct holding *holding = find_holding(process, &module->id);

	if (holding)
		links_close(&holding->links, true);
}

void process_release(struct process *process)
{
	vec_for_each(holding, &process->holdings)
		let_go(holding);
	vec_free(&process->holdings);
	process->is_hooked = false;
}

/* The old links must be gone first: they arm nothing, but would see the hits of the new ones. */
static void start_over(struct process *process)
{
	vec_for_each(holding, &process->holdings)
		links_close_now(&holding->links);
	process_release(process);
}

void process_note_exec(struct process *process, bool by_other_thread)
{
	process->unseen_execs++;
	if (by_other_thread)
		start_over(process);
	vec_for_each(holding, &process->holdings)
		holding->was_armed_early = holding->module->shadowed && holding->links.len;
}
