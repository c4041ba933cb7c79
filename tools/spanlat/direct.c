// SPDX-License-Identifier: MIT
/*
 * The sites here never run; being armed is all that they are for. A process makes its table at its
 * first span, and leaves the address beside a semaphore, where each tick looks for it. A forked
 * child goes on with its parent's table, so tables are known by their inodes.
 */
#include "direct.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "direct_table.h"
#include "options.h"
#include "process/procfs.h"
#include "report.h"
#include "report/totals.h"
#include "run/tracker.h"
#include "bpf/spanlat/spanlat.h"
#include "trace/module.h"
#include "util/clock.h"
#include "util/glob.h"

#include "spanlat_direct.skel.h"

#define NAMES_MAX 500
#define TABLES_MAX 1024
#define TAKE_PERIOD NS_PER_SEC

struct anchor_in_process {
	u16 semaphore, has_failed;
	u64 table;
};

struct table {
	struct direct_table contents;
	unsigned int users;
};

/* One for each file with spans in each process. */
struct anchor {
	struct anchor_place {
		u64 pid, address;
	} place;
	struct table *table; /* once it is found */
	u64 table_address;
	bool is_mapped; /* when the maps were last read */
};

static struct spanlat_direct_bpf *skeleton;
static struct map anchors; /* by place */
static struct map tables;  /* by inode */
static struct map names;
static u64 armed_at;
static pid_t hoarder; /* a process with too many tables */

static struct bpf_object_skeleton *open_skeleton(void)
{
	armed_at = clock_now();
	skeleton = spanlat_direct_bpf__open();
	return skeleton ? skeleton->skeleton : NULL;
}

static const struct usdt *find_anchor_site(const struct binary *binary)
{
	return binary ? usdt_find(binary, "probekit", "direct__v1") : NULL;
}

static int pick(struct module *module, struct binary *binary)
{
	int err = 0;

	vec_for_each(usdt, &binary->usdts) {
		if (!err && find_anchor_site(binary) &&
		    (usdt_is(usdt, "probekit", "direct__v1") ||
		     usdt_is(usdt, "probekit", "direct__spans")))
			err = site_add(module, &direct_source,
				       &(struct pick){ .program = "never_runs", .usdt = usdt });
	}
	return err;
}

int direct_check_found(void)
{
	return sites_picked() ?
		       0 :
		       fail(ENOENT,
			    "--direct needs spans made with this release of the SDK, and there are none; leave it out");
}

static bool is_wanted(const struct value *name)
{
	vec_for_each(glob, &options.names) {
		if (glob_matches_bytes(*glob, name->text, name->len))
			return true;
	}
	return !options.names.len;
}

static int take_cell(const struct value *name, const struct cell_count *cell)
{
	struct value shown = *name;

	if (!is_wanted(name))
		return 0;
	if (!(names.len < NAMES_MAX ? map_ensure(&names, name->text, name->len, 0) :
				      map_find(&names, name->text, name->len)))
		shown = value_text(SERIES_OTHER);
	return report_add(&shown, &shown, METRIC_LATENCY, cell);
}

/* What an earlier run had it count is not ours. */
static struct table *add_table(int fd, ino_t inode)
{
	struct table *table = map_add(&tables, &inode, sizeof(inode), sizeof(*table));

	if (!table) {
		close(fd);
		return NULL;
	}
	table->contents.fd = fd;
	if (direct_table_created_at(&table->contents) < armed_at)
		direct_table_take(&table->contents, NULL, &(u64){ 0 });
	return table;
}

static void note_failure(pid_t pid, int err)
{
	if (err == -EMFILE || err == -ENFILE)
		log_warn_once("cannot read the spans of process %d: %s; raise ulimit -n", pid,
			      strerror(-err));
	if (err != -ENOENT && err != -ESRCH)
		tracker_count_late(pid);
}

static u64 mapped_size(void)
{
	u64 page = getpagesize();

	return (DIRECT_TABLE_SIZE + page - 1) / page * page;
}

static struct table *open_table(pid_t pid, u64 address)
{
	struct table *table = NULL;
	struct stat status;
	char path[80];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/map_files/%llx-%llx", pid, address,
		 address + mapped_size());
	fd = open_regular(path);
	if (fd == -EPERM || fd == -EACCES)
		log_warn_once(
			"cannot open the spans of process %d; --direct takes CAP_CHECKPOINT_RESTORE",
			pid);
	if (fd < 0) {
		note_failure(pid, fd);
		return NULL;
	}
	/* Shared memory has no name; what has one is some other file. */
	if (!fstat(fd, &status) && !status.st_nlink &&
	    !(table = map_find(&tables, &status.st_ino, sizeof(status.st_ino))))
		return add_table(fd, status.st_ino);
	close(fd);
	return table;
}

static void let_go(struct anchor *anchor)
{
	struct table *table = anchor->table;

	anchor->table = NULL;
	if (!table || --table->users)
		return;
	if (direct_table_take(&table->contents, take_cell, &totals.lost))
		log_warn_once("%s", log_reason());
	direct_table_close(&table->contents);
	map_remove(&tables, table);
}

/* After an exec or a reload, the same place may lead to another table. */
static void look_at(struct anchor *anchor)
{
	struct anchor_in_process seen;
	struct iovec local = { &seen, sizeof(seen) },
		     remote = { (void *)anchor->place.address, sizeof(seen) };
	pid_t pid = (pid_t)anchor->place.pid;
	struct table *table;

	if (process_vm_readv(pid, &local, 1, &remote, 1, 0) != sizeof(seen)) {
		if (errno == EPERM)
			log_warn_once(
				"cannot read the memory of process %d; --direct takes CAP_SYS_PTRACE",
				pid);
		return;
	}
	/* A library may be gone before we hear of it, and anything be in its place. */
	if (seen.has_failed == 1 && !seen.table)
		log_warn_once(
			"process %d could not map memory for its spans, which are not counted; leave out --direct",
			pid);
	if (!seen.table || (anchor->table && seen.table == anchor->table_address))
		return;
	table = open_table(pid, seen.table);
	if (!table)
		return;
	table->users++;
	let_go(anchor);
	anchor->table = table;
	anchor->table_address = seen.table;
}

static int note_anchor(const struct mapping *mapping, void *pid)
{
	struct anchor_place place = { *(pid_t *)pid };
	const struct usdt *site;
	struct module *module;
	struct anchor *anchor;
	u64 offset;

	if (module_of_mapping(mapping, &module))
		return 0;
	site = find_anchor_site(module->binary);
	if (site && binary_offset(module->binary, site->address, PF_X, &offset) &&
	    offset - mapping->offset < mapping->end - mapping->start) {
		place.address =
			mapping->start + offset - mapping->offset + site->semaphore - site->address;
		anchor = map_ensure(&anchors, &place, sizeof(place), sizeof(*anchor));
		if (anchor) {
			anchor->place = place;
			anchor->table_address = 0;
			anchor->is_mapped = true;
			look_at(anchor);
		}
	}
	module_put(module);
	return 0;
}

/* One that had no table when we last looked may have made one in its last moments. */
static void drop(struct anchor *anchor)
{
	if (!anchor->table)
		tracker_count_late((pid_t)anchor->place.pid);
	let_go(anchor);
	map_remove(&anchors, anchor);
}

/*
 * A library cannot unmap its table, because it cannot tell being unloaded from an exit during which
 * other threads go on. So one that is loaded in a loop would use up the process's mappings.
 */
static bool has_too_many_tables(pid_t pid)
{
	return proc_status_number(pid, "VmSize") > TABLES_MAX * (DIRECT_TABLE_SIZE / 1024L) &&
	       maps_count_writable(pid, mapped_size()) > TABLES_MAX;
}

static void on_maps(pid_t pid, pid_t parent __maybe_unused)
{
	int err;

	if (has_too_many_tables(pid))
		hoarder = pid;
	map_for_each(struct anchor, anchor, &anchors)
		anchor->is_mapped = anchor->place.pid != (u64)pid;
	err = maps_each(pid, note_anchor, &pid);
	if (err) {
		note_failure(pid, err);
		return;
	}
	map_for_each(struct anchor, anchor, &anchors) {
		if (!anchor->is_mapped)
			drop(anchor);
	}
}

static int take_all(void)
{
	int err = 0;

	map_for_each(struct anchor, anchor, &anchors)
		look_at(anchor);
	map_for_each(struct table, table, &tables)
		err = err ?: direct_table_take(&table->contents, take_cell, &totals.lost);
	return err;
}

static int tick(u64 horizon)
{
	static u64 taken_at;

	if (hoarder)
		return fail(
			E2BIG,
			"process %d has made over %d tables, one for each load of a library, and more could harm it; leave out --direct",
			hoarder, TABLES_MAX);
	map_for_each(struct anchor, anchor, &anchors) {
		if (!anchor->table)
			look_at(anchor);
	}
	if (horizon - taken_at < TAKE_PERIOD)
		return 0;
	taken_at = horizon;
	return take_all();
}

static void forget(pid_t pid)
{
	map_for_each(struct anchor, anchor, &anchors) {
		if (anchor->place.pid == (u64)pid)
			drop(anchor);
	}
}

static int report(const struct period *period)
{
	int err = take_all();

	map_for_each(struct anchor, anchor, &anchors) {
		pid_t pid = (pid_t)anchor->place.pid;

		if (period->is_last && !anchor->table && !tracker_is_running(pid))
			tracker_count_late(pid);
	}
	if (period->is_last && totals.events)
		log_warn("with --direct, min and max are the edges of their cells, within 0.8%%");
	return err ?: report_histograms(period);
}

static void stop(void)
{
	map_for_each(struct anchor, anchor, &anchors)
		let_go(anchor);
	map_free(&anchors);
	map_free(&tables);
	map_free(&names);
	report_free();
	free(skeleton);
}

struct source direct_source = {
	.name = "direct spans",
	.open = open_skeleton,
	.pick = pick,
	.maps = on_maps,
	.tick = tick,
	.forget = forget,
	.report = report,
	.stop = stop,
	.never_sleeps = true,
};
