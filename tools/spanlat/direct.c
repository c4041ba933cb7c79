// SPDX-License-Identifier: MIT
/*
 * Finds the tables in which the SDK counts spans, and reads them into the report.
 *
 * Arming a site raises its semaphore, which tells the SDK to count; the BPF program never runs. At
 * its first span a process makes a table, and stores its address in the *anchor*, a struct that
 * begins with the semaphore. Each tick checks the anchors that have no table yet. A forked child
 * shares its parent's table, so tables are identified by inode.
 *
 * A table outlives the library that made it, and the next load uses it again. So tables are also
 * looked for in the memory map, and each one there gets an anchor that exists only in this tool.
 */
#include "direct.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "direct_table.h"
#include "options.h"
#include "process/procfs.h"
#include "report/totals.h"
#include "trace/hits.h"
#include "trace/process.h"
#include "util/clock.h"
#include "util/glob.h"

#define TABLES_MAX 1024
#define TAKE_PERIOD NS_PER_SEC

struct anchor_in_process {
	u16 semaphore, has_failed;
	u64 table;
};

struct table {
	struct direct_table contents;
	u64 inode;
	unsigned int users;
};

/* One for each file with spans in each process, and one for each table in its memory map. */
struct anchor {
	struct anchor_place {
		struct process *process;
		u64 address;
	} place;
	struct table *table; /* once it is found */
	u64 table_address;
	bool is_table;	/* the place is that of the table itself */
	bool is_mapped; /* when the maps were last read */
};

struct direct {
	struct producer producer;
	struct report *report;
	struct map anchors; /* by place */
	struct map tables;  /* by inode */
	u64 started_at, taken_at;
	pid_t pid_over_limit; /* of a process with too many tables, or 0 */
};

static const struct usdt *find_anchor_site(const struct binary *binary)
{
	return binary ? usdt_find(binary, "probekit", "direct__v1") : NULL;
}

static int pick(void *context, struct binary *binary)
{
	struct direct *direct = context;
	int err = 0;

	vec_for_each(usdt, &binary->usdts) {
		if (!err && find_anchor_site(binary) &&
		    (usdt_is(usdt, "probekit", "direct__v1") ||
		     usdt_is(usdt, "probekit", "direct__spans")))
			err = site_add(&direct->producer, binary,
				       &(struct pick){ .program = HITS_PROGRAM, .usdt = usdt });
	}
	return err;
}

int direct_check_found(void *context)
{
	const struct direct *direct = context;

	if (direct->producer.session->user_sites)
		return 0;
	return fail(
		ENOENT,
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

static int take_cell(void *report, const struct value *name, const struct cell_count *cell)
{
	totals.expenses[EXPENSE_DIRECT_SPAN] += cell->count;
	return is_wanted(name) ? report_add(report, name, name, METRIC_LATENCY, cell) : 0;
}

static int take_table(struct direct *direct, struct table *table)
{
	return direct_table_take(&table->contents, take_cell, direct->report, &totals.lost);
}

/* Skips the spans that were counted for an earlier run, and so any of this run's until now. */
static struct table *add_table(struct direct *direct, struct process *process, int fd, ino_t inode)
{
	struct table *table = map_add(&direct->tables, &inode, sizeof(inode), sizeof(*table));
	u64 created_at;

	if (!table) {
		close(fd);
		return NULL;
	}
	table->contents.fd = fd;
	table->inode = inode;
	/* It is 0 in a table that is being made. */
	created_at = direct_table_created_at(&table->contents);
	if (!created_at || created_at - clock_offset_of(process->pid) >= direct->started_at)
		return table;
	direct_table_take(&table->contents, NULL, NULL, &(u64){ 0 });
	if (process->session->state->live)
		process_count_late(process);
	return table;
}

static u64 mapped_size(void)
{
	u64 page = getpagesize();

	return (DIRECT_TABLE_SIZE + page - 1) / page * page;
}

static struct table *open_table(struct direct *direct, struct process *process, u64 address)
{
	pid_t pid = process->pid;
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
	if (fd == -EMFILE || fd == -ENFILE)
		log_warn_once("cannot read the spans of process %d: %s; raise ulimit -n", pid,
			      strerror(-fd));
	if (fd < 0 && fd != -ENOENT && fd != -ESRCH)
		process_count_late(process);
	if (fd < 0)
		return NULL;
	/* Shared memory has no links. A file that has any is not a table. */
	if (!fstat(fd, &status) && !status.st_nlink &&
	    !(table = map_find(&direct->tables, &status.st_ino, sizeof(status.st_ino))))
		return add_table(direct, process, fd, status.st_ino);
	close(fd);
	return table;
}

static void release_table(struct direct *direct, struct anchor *anchor)
{
	struct table *table = anchor->table;

	anchor->table = NULL;
	if (!table || --table->users)
		return;
	if (take_table(direct, table))
		log_warn_once("%s", log_reason());
	direct_table_close(&table->contents);
	map_remove(&direct->tables, table);
}

static void hold_table(struct direct *direct, struct anchor *anchor, u64 address)
{
	struct table *table = open_table(direct, anchor->place.process, address);

	if (!table)
		return;
	table->users++;
	release_table(direct, anchor);
	anchor->table = table;
	anchor->table_address = address;
}

/*
 * Follows the anchor to its table, which an exec or a reload may have replaced. Returns false if
 * the process or the address is gone.
 */
static bool read_anchor(struct direct *direct, struct anchor *anchor)
{
	struct anchor_in_process seen;
	struct iovec local = { &seen, sizeof(seen) },
		     remote = { (void *)anchor->place.address, sizeof(seen) };
	pid_t pid = anchor->place.process->pid;

	if (anchor->is_table)
		return true;
	if (process_vm_readv(pid, &local, 1, &remote, 1, 0) != sizeof(seen)) {
		if (errno != EPERM)
			return false;
		log_warn_once("cannot read the memory of process %d; --direct takes CAP_SYS_PTRACE",
			      pid);
		return true;
	}
	/* The library may be unloaded already, so these bytes could be anything. */
	if (seen.has_failed == 1 && !seen.table)
		log_warn_once(
			"process %d could not map memory for its spans, which are not counted; leave out --direct",
			pid);
	if (seen.table && (!anchor->table || seen.table != anchor->table_address))
		hold_table(direct, anchor, seen.table);
	return true;
}

static void find_anchor(struct direct *direct, struct process *process, const struct region *region)
{
	const struct usdt *site = find_anchor_site(region->binary);
	struct anchor_place place = { process };
	size_t known = direct->anchors.len;
	struct anchor *anchor;
	u64 offset;

	if (!site || !binary_offset(region->binary, site->address, PF_X, &offset) ||
	    offset - region->offset >= region->end - region->start)
		return;
	place.address = region->start + offset - region->offset + site->semaphore - site->address;
	anchor = map_ensure(&direct->anchors, &place, sizeof(place), sizeof(*anchor));
	if (!anchor)
		return;
	*anchor = (struct anchor){ place, anchor->table, .is_mapped = true };
	/* A child inherits its parent's regions, even if it has exited or called exec since. */
	if (!read_anchor(direct, anchor) && direct->anchors.len > known)
		map_remove(&direct->anchors, anchor);
}

/* Unless @is_accounted_for, one with no table is late: a table may have come and gone unseen. */
static void drop(struct direct *direct, struct anchor *anchor, bool is_accounted_for)
{
	if (!anchor->table && !anchor->is_table && !is_accounted_for)
		process_count_late(anchor->place.process);
	release_table(direct, anchor);
	map_remove(&direct->anchors, anchor);
}

struct search {
	struct direct *direct;
	struct process *process;
};

static void on_table_mapping(const struct mapping *mapping, void *data)
{
	const struct search *search = data;
	struct anchor_place place = { search->process, mapping->start };
	struct anchor *anchor =
		map_ensure(&search->direct->anchors, &place, sizeof(place), sizeof(*anchor));

	if (!anchor)
		return;
	*anchor = (struct anchor){ place, anchor->table, .is_table = true, .is_mapped = true };
	if (!anchor->table || anchor->table->inode != mapping->file.inode)
		hold_table(search->direct, anchor, mapping->start);
}

/*
 * Returns whether it has any. A library that was built with SDK 0.1.0, or cannot use the shared
 * table, makes one at each load. In a loop that would use up the process's mappings.
 */
static bool find_tables(struct direct *direct, struct process *process)
{
	size_t count = maps_each_writable(process->pid, mapped_size(), on_table_mapping,
					  &(struct search){ direct, process });

	if (count > TABLES_MAX)
		direct->pid_over_limit = process->pid;
	return count;
}

static void on_mapped(void *context, struct process *process)
{
	struct direct *direct = context;
	bool has_tables;

	map_for_each(struct anchor, anchor, &direct->anchors)
		anchor->is_mapped = anchor->place.process != process;
	vec_for_each(region, &process->regions)
		find_anchor(direct, process, region);
	has_tables = find_tables(direct, process);
	map_for_each(struct anchor, anchor, &direct->anchors) {
		if (!anchor->is_mapped)
			drop(direct, anchor, has_tables);
	}
}

static int take_all(struct direct *direct)
{
	int err = 0;

	map_for_each(struct anchor, anchor, &direct->anchors)
		read_anchor(direct, anchor);
	map_for_each(struct table, table, &direct->tables)
		err = err ?: take_table(direct, table);
	return err;
}

static int tick(void *context, u64 horizon)
{
	struct direct *direct = context;

	if (direct->pid_over_limit)
		return fail(
			E2BIG,
			"process %d has made over %d tables, one for each load of a library, and more could harm it; rebuild the library with this SDK, or leave out --direct",
			direct->pid_over_limit, TABLES_MAX);
	map_for_each(struct anchor, anchor, &direct->anchors) {
		if (!anchor->table)
			read_anchor(direct, anchor);
	}
	if (horizon - direct->taken_at < TAKE_PERIOD)
		return 0;
	direct->taken_at = horizon;
	return take_all(direct);
}

static void forget(void *context, struct process *process)
{
	struct direct *direct = context;

	map_for_each(struct anchor, anchor, &direct->anchors) {
		if (anchor->place.process == process)
			drop(direct, anchor, false);
	}
}

/*
 * At the start, for tables whose library is not loaded now. At the end, because the rate limit may
 * have deferred a scan.
 */
static int find_all_tables(void *context)
{
	struct direct *direct = context;

	map_for_each(struct process, process, &direct->producer.session->processes) {
		if (!process->gone_at && process->is_chosen)
			find_tables(direct, process);
	}
	return 0;
}

static int before_report(void *context, const struct period *period)
{
	struct direct *direct = context;
	int err = take_all(direct);

	map_for_each(struct anchor, anchor, &direct->anchors) {
		if (period->is_last && !anchor->table && !anchor->is_table &&
		    anchor->place.process->gone_at)
			process_count_late(anchor->place.process);
	}
	if (period->is_last && totals.events)
		log_warn("with --direct, min and max are the edges of their cells, within 0.8%%");
	return err;
}

static void free_direct(void *context)
{
	struct direct *direct = context;

	map_for_each(struct table, table, &direct->tables)
		direct_table_close(&table->contents);
	map_free(&direct->anchors);
	map_free(&direct->tables);
}

struct direct *direct_new(struct session *session, struct report *report)
{
	static const struct producer_type program = { "direct spans", hits_open, .pick = pick };
	static const struct consumer_type type = { .mapped = on_mapped,
						   .forget = forget,
						   .tick = tick,
						   .start = find_all_tables,
						   .finish = find_all_tables,
						   .report = before_report,
						   .free = free_direct };
	struct direct *direct = consumer_new(session, &type, sizeof(*direct));

	if (!direct)
		return NULL;
	*direct = (struct direct){ { &program, direct }, report, .started_at = clock_now() };
	producer_add(session, &direct->producer);
	return direct;
}
