// SPDX-License-Identifier: MIT
/* Keeps a process's files and links in step with its memory map. */
#include "trace/process.h"

#include "process/selection.h"
#include "report/totals.h"
#include "trace/closer.h"
#include "trace/links.h"
#include "util/clock.h"

#define POLL_PERIOD (200 * NS_PER_MS) /* of a process whose loader has no site */
#define SCAN_SHARE 20 /* in the long run, scans of a process take one part in this many */
#define SCAN_BURST (200 * NS_PER_MS)

struct scan {
	struct process *process;
	regions_t regions;
	size_t mappings, new_files;
	int armed;
	bool is_incomplete;
};

static void regions_free(regions_t *regions)
{
	vec_for_each(region, regions) {
		if (region->binary)
			file_put(region->binary);
	}
	vec_free(regions);
}

static int regions_add(regions_t *regions, struct region region)
{
	int err = vec_push(regions, region);

	if (!err && region.binary)
		file_get(region.binary);
	return err;
}

/* Takes over @regions. Only stack samples need the old ones. */
static void set_regions(struct process *process, regions_t *regions)
{
	if (regions->len != process->regions.len ||
	    (regions->len && memcmp(regions->items, process->regions.items,
				    regions->len * sizeof(struct region)) != 0)) {
		regions_free(&process->old_regions);
		process->old_regions = process->regions;
		process->regions = *regions;
		process->remapped_at = clock_now();
	} else {
		regions_free(regions);
	}
	if (!process->session->stack_taker)
		regions_free(&process->old_regions);
	consumers_tell(process->session, mapped, process);
}

static const struct region *find_region(const regions_t *regions, u64 address)
{
	vec_for_each(region, regions) {
		if (address >= region->start && address < region->end)
			return region;
	}
	return NULL;
}

const struct region *process_region(const struct process *process, u64 address, u64 time)
{
	const struct region *old =
		time < process->remapped_at ? find_region(&process->old_regions, address) : NULL;

	return old ?: find_region(&process->regions, address);
}

static void process_free(struct process *process)
{
	process_release(process);
	regions_free(&process->regions);
	regions_free(&process->old_regions);
	attachments_free(&process->attachments);
	map_remove(&process->session->processes, process);
}

void process_remove(struct process *process)
{
	consumers_tell(process->session, forget, process);
	process_free(process);
}

struct process *process_add(struct session *session, pid_t pid)
{
	struct process *process = process_find(session, pid);

	if (process)
		process_remove(process);
	process = map_add(&session->processes, &pid, sizeof(pid), sizeof(*process));
	if (process)
		*process = (struct process){ session, pid };
	return process;
}

void processes_free(struct session *session)
{
	map_for_each(struct process, process, &session->processes)
		process_free(process);
	map_free(&session->processes);
}

void process_count_late(struct process *process)
{
	totals.late += !process || !process->is_late;
	if (process)
		process->is_late = true;
}

void process_note_main_exit(struct process *process)
{
	if (selection.exact)
		return;
	log_warn_once(
		"the main thread of process %d has exited, and the kernel may not keep probes armed for such a process; use --exact",
		process->pid);
	if (process->session->user_sites)
		process_count_late(process);
}

static struct holding *find_holding(const struct process *process, const struct file_id *id)
{
	vec_for_each(holding, &process->holdings) {
		if (same_file(&holding->binary->id, id))
			return holding;
	}
	return NULL;
}

/* Whether the process has the same file armed through another overlay, at that stage. */
static bool is_armed_elsewhere(const struct process *process, const struct holding *holding,
			       bool when_loaded)
{
	vec_for_each(other, &process->holdings) {
		if (other != holding && (when_loaded ? other->loaded_links : other->links).len &&
		    holding->binary->sites.len &&
		    is_same_lower_file(holding->binary, other->binary))
			return true;
	}
	return false;
}

static void warn_of_shadowed(const struct process *process, const struct binary *binary)
{
	if (process->session->state->live)
		log_warn_once(
			"the layout of %s lets its semaphores be raised only after a process has loaded it, so first hits may be missed; link it with -z separate-loadable-segments",
			binary->path);
}

static int arm_loaded(struct process *process, struct holding *holding)
{
	holding->is_pending = false;
	if (is_armed_elsewhere(process, holding, true))
		return 0;
	warn_of_shadowed(process, holding->binary);
	return links_arm_loaded(holding->binary, process->pid, &holding->loaded_links);
}

static void close_links(struct process *process, struct holding *holding, bool is_live)
{
	links_close(process->session, &holding->links, is_live);
	links_close(process->session, &holding->loaded_links, is_live);
}

int process_hold(struct process *process, struct binary *binary)
{
	struct holding *holding = find_holding(process, &binary->id);

	if (holding || binary->watch.contents == CONTENTS_REPLACED)
		return 0;
	if (vec_push(&process->holdings, (struct holding){ .binary = binary, .is_mapped = true }))
		return -ENOMEM;
	file_get(binary);
	process->reports_libraries |= binary->reports_libraries;
	holding = &process->holdings.items[process->holdings.len - 1];
	if (binary->shadowed)
		holding->is_pending = process->is_stale = true;
	if (is_armed_elsewhere(process, holding, false))
		return 0;
	return links_arm(binary, process->pid, &holding->links);
}

int process_inherit(struct process *child, const struct process *parent)
{
	regions_t regions = {};
	int armed = 0, err = 0;

	child->is_stale = parent->is_stale;
	child->scanned_at = parent->scanned_at;
	child->file_count = parent->file_count;
	/* The user's sites first: the child is running already. */
	for (int wanted = true; wanted >= false; wanted--) {
		vec_for_each(holding, &parent->holdings) {
			int result = !!holding->binary->user_sites == wanted ?
					     process_hold(child, holding->binary) :
					     0;

			if (result < 0)
				return result;
			armed += result;
		}
	}
	vec_for_each(region, &parent->regions)
		err = err ?: regions_add(&regions, *region);
	set_regions(child, &regions);
	return err ?: armed;
}

static int note_mapped(struct scan *scan, const struct mapping *mapping)
{
	struct holding *holding = find_holding(scan->process, &mapping->file);
	int result = 0;

	holding->is_mapped = true;
	if (holding->is_pending && file_is_ready(holding->binary, mapping))
		result = arm_loaded(scan->process, holding);
	if (holding->was_armed_early) {
		log_warn_once(
			"process %d loaded %s again, and its semaphores may stay at 0; link it with -z separate-loadable-segments",
			scan->process->pid, mapping->path);
		process_count_late(scan->process);
	}
	scan->is_incomplete |= holding->is_pending;
	scan->armed += max(result, 0);
	if (result < 0 || !file_is_elf(holding->binary))
		return min(result, 0);
	return regions_add(&scan->regions, (struct region){ mapping->start, mapping->end,
							    mapping->offset, holding->binary });
}

static int hold_mapping(const struct mapping *mapping, void *data)
{
	struct scan *scan = data;
	struct binary *binary;
	int result;

	scan->mappings++;
	if (mapping->pid != scan->process->pid)
		process_note_main_exit(scan->process);
	if (find_holding(scan->process, &mapping->file))
		return note_mapped(scan, mapping);
	result = file_of_mapping(scan->process->session, mapping, &binary);
	if (result == -ENOENT || result == -ESTALE || result == -ESRCH)
		return 0; /* unmapped since */
	if (result == -EACCES) {
		log_warn_once("%s", log_reason());
		return 0;
	}
	if (result)
		return result;
	scan->new_files++;
	result = process_hold(scan->process, binary);
	file_put(binary);
	scan->armed += max(result, 0);
	return min(result, 0) ?: note_mapped(scan, mapping);
}

static void let_go(struct process *process, struct holding *holding)
{
	close_links(process, holding, holding->binary->user_sites);
	file_put(holding->binary);
}

/* A library that is still on disk stays armed, so that no hit is missed when it is loaded again. */
static void drop_unmapped(struct process *process)
{
	for (size_t i = process->holdings.len; i-- > 0;) {
		struct holding *holding = &process->holdings.items[i];

		if (holding->is_mapped)
			continue;
		if (!holding->binary->sites.len || file_is_deleted(holding->binary)) {
			let_go(process, holding);
			vec_remove(&process->holdings, i);
		} else if (holding->binary->shadowed) {
			links_close(process->session, &holding->loaded_links, true);
			holding->is_pending = true;
			holding->was_armed_early = false;
		}
	}
}

static void count_unseen_library(struct process *process)
{
	if (selection.wait || process->session->user_sites)
		process_count_late(process);
}

/* More calls of the loader than the maps explain mean that a library came and went unseen. */
static void account_for_loader(struct process *process, size_t new_files)
{
	long gone = (long)(process->file_count + new_files);

	process->file_count = 0;
	vec_for_each(holding, &process->holdings)
		process->file_count += holding->is_mapped;
	gone -= (long)process->file_count;
	if (process->loader_calls / 2 >= new_files + labs(gone) + 2)
		count_unseen_library(process);
	process->loader_calls = 0;
}

int process_scan(struct process *process)
{
	struct scan scan = { .process = process };
	struct mapping vdso;
	bool reported_before = process->reports_libraries;
	u64 cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
	int err;

	process->is_scan_deferred = false;
	process->scanned_at = clock_now();
	vec_for_each(holding, &process->holdings)
		holding->is_mapped = false;
	err = maps_each(process->pid, hold_mapping, &scan);
	/* A library may have loaded between reading the maps and arming the loader's site. */
	if (!err && process->reports_libraries && !reported_before) {
		regions_free(&scan.regions);
		err = maps_each(process->pid, hold_mapping, &scan);
	}
	if (!err && process->session->stack_taker && maps_find_special(process->pid, "vdso", &vdso))
		err = regions_add(&scan.regions, (struct region){ vdso.start, vdso.end });
	if (!err && scan.mappings) {
		process->is_stale = scan.is_incomplete;
		process->unseen_execs = min(process->unseen_execs, 0);
		account_for_loader(process, scan.new_files);
		drop_unmapped(process);
		set_regions(process, &scan.regions);
	} else {
		regions_free(&scan.regions);
	}
	cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time;
	process->scan_debt_until =
		max(process->scan_debt_until, process->scanned_at) + SCAN_SHARE * cpu_time;
	return err ?: scan.armed;
}

static bool is_within_rate_limit(const struct process *process, u64 now)
{
	return process->scan_debt_until < now + SCAN_SHARE * SCAN_BURST;
}

bool process_note_loader(struct process *process)
{
	process->loader_calls++;
	if (is_within_rate_limit(process, clock_now()))
		return true;
	process->is_scan_deferred = process->is_stale = true;
	count_unseen_library(process);
	return false;
}

bool process_has_site(const struct process *process, const struct producer *producer, u32 tag)
{
	if (!process)
		return false;
	vec_for_each(holding, &process->holdings) {
		vec_for_each(site, &holding->binary->sites) {
			if ((*site)->producer == producer && (*site)->tag == tag)
				return true;
		}
	}
	return false;
}

bool process_needs_poll(const struct process *process, u64 now)
{
	if (process->is_scan_deferred)
		return is_within_rate_limit(process, now);
	vec_for_each(holding, &process->holdings) {
		if (holding->is_pending && process->is_stale)
			return true;
	}
	return !process->reports_libraries && now - process->scanned_at > POLL_PERIOD;
}

void process_disarm(struct process *process, bool is_running)
{
	vec_for_each(holding, &process->holdings)
		close_links(process, holding, is_running && holding->binary->user_sites);
}

void process_disarm_file(struct process *process, const struct binary *binary)
{
	struct holding *holding = find_holding(process, &binary->id);

	if (holding)
		close_links(process, holding, true);
}

int process_replace_file(struct process *process, struct binary *old, struct binary *new)
{
	struct holding *holding = find_holding(process, &old->id);

	if (!holding || holding->binary != old)
		return 0;
	let_go(process, holding);
	vec_remove(&process->holdings, holding - process->holdings.items);
	return new && !process->gone_at ? process_hold(process, new) : 0;
}

bool process_awaits_semaphores(const struct process *process)
{
	vec_for_each(holding, &process->holdings) {
		if (holding->is_pending && holding->is_mapped)
			return true;
	}
	return false;
}

void process_note_end(struct process *process)
{
	vec_for_each(holding, &process->holdings) {
		if (holding->is_pending && (holding->is_mapped || process->is_stale)) {
			warn_of_shadowed(process, holding->binary);
			process_count_late(process);
		}
	}
}

void process_release(struct process *process)
{
	vec_for_each(holding, &process->holdings)
		let_go(process, holding);
	vec_free(&process->holdings);
	process->reports_libraries = false;
}

/* The old links no longer arm anything, but would count the new links' hits a second time. */
static void start_over(struct process *process)
{
	vec_for_each(holding, &process->holdings)
		close_links(process, holding, true);
	closer_wait();
	process_release(process);
}

void process_note_exec(struct process *process, bool by_other_thread)
{
	process->unseen_execs++;
	if (by_other_thread)
		start_over(process);
	vec_for_each(holding, &process->holdings) {
		holding->was_armed_early = holding->loaded_links.len;
		holding->is_pending = holding->binary->shadowed && !holding->was_armed_early;
	}
}
