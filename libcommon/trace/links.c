// SPDX-License-Identifier: MIT
/* Groups the sites of a file by program, and attaches each group with as few links as possible. */
#include "trace/links.h"

#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "process/selection.h"
#include "trace/closer.h"
#include "trace/features.h"
#include "trace/uprobe.h"
#include "trace/watch.h"

#define ENOTSUPP 524 /* the kernel's own, for an instruction that it cannot step over */

enum stage {
	STAGE_AT_ONCE,
	STAGE_LOADED, /* what has to wait for shadowed semaphores */
};

/* The sites of one binary that share a program, and so a link. */
struct group {
	struct session *session;
	enum stage stage;
	struct uprobes uprobes;
	const struct site **sites;
	u64 *offsets, *semaphores, *cookies;
	links_t *links;
};

static int keep_link(const struct group *group, int link)
{
	if (link < 0)
		return link;
	if (vec_push(group->links, link)) {
		closer_add(link, true);
		return -ENOMEM;
	}
	group->session->open_links++;
	return 0;
}

static int fail_attach(int err, const struct site *site)
{
	const char *remedy = "see --check";

	if (err == -EMFILE || err == -ENFILE)
		remedy = "raise ulimit -n, or use --exact";
	else if (err == -EACCES || err == -EPERM)
		remedy = feature_present(FEATURE_UPROBE_MULTI) ?
				 "use sudo" :
				 "without uprobe_multi this takes CAP_SYS_ADMIN";
	else if (err == -ENODEV)
		remedy = "the kernel needs CONFIG_UPROBE_EVENTS";
	return fail(-err, "cannot attach to %s in %s: %s; %s", site->label, site->binary->path,
		    strerror(-err), remedy);
}

static bool is_fault_of_one_site(int err)
{
	return err == -EINVAL || err == -ENOTSUPP || err == -EOPNOTSUPP || err == -ENOEXEC ||
	       err == -EIO;
}

/* Returns how many sites it armed. */
static int link_one_by_one(const struct group *group)
{
	bool multi = feature_present(FEATURE_UPROBE_MULTI);
	struct uprobes one = group->uprobes;
	int armed = 0, err = 0;

	if (!multi && group->session->open_links + one.count > PERF_LINKS_MAX)
		return fail(
			E2BIG,
			"without uprobe_multi at most %d sites are armed, counting each process; choose fewer probes, or use --exact",
			PERF_LINKS_MAX);
	for (size_t i = 0; i < group->uprobes.count;
	     i++, one.offsets++, one.semaphores++, one.cookies++) {
		const struct site *site = group->sites[i];

		one.count = 1;
		err = keep_link(group, (multi ? uprobe_link_all : uprobe_link_first)(&one));
		/* Another tracer may have the site, with the semaphore that we left out. */
		if (err == -EINVAL && site->semaphore_offset && !*one.semaphores) {
			group->semaphores[i] = site->semaphore_offset;
			err = keep_link(group, (multi ? uprobe_link_all : uprobe_link_first)(&one));
		}
		if (err && !is_fault_of_one_site(err))
			return fail_attach(err, site);
		if (err && !site->producer->is_internal)
			log_warn(
				"%s at 0x%llx in %s is left out: %s", site->label, site->address,
				site->binary->path,
				err == -EINVAL ?
					"another tracer has it with another semaphore, or the kernel refuses its place" :
					"the kernel cannot probe that instruction or file");
		armed += !err;
	}
	return armed;
}

static int link_group(const struct group *group)
{
	int err;

	if (!feature_present(FEATURE_UPROBE_MULTI))
		return link_one_by_one(group);
	err = keep_link(group, uprobe_link_all(&group->uprobes));
	if (is_fault_of_one_site(err))
		return link_one_by_one(group);
	return err ? fail_attach(err, group->sites[0]) : (int)group->uprobes.count;
}

static bool share_link(const struct site *a, const struct site *b)
{
	return a->producer == b->producer && streq(a->program, b->program);
}

/* Moves the sites that share a link with the first of @sites to the front, and fills in @group. */
static void gather(struct group *group, const struct site **sites, size_t count)
{
	size_t *size = &group->uprobes.count;

	group->sites = sites;
	*size = 0;
	for (size_t i = 0; i < count; i++) {
		const struct site *site = sites[i];

		if (!share_link(site, sites[0]))
			continue;
		sites[i] = sites[*size];
		sites[*size] = site;
		group->offsets[*size] = site->offset;
		group->semaphores[*size] = site->semaphore_offset;
		if (site->semaphore_way == SEMAPHORE_APART && group->stage == STAGE_LOADED)
			group->offsets[*size] = site->semaphore_offset;
		else if (site->semaphore_way == SEMAPHORE_APART)
			group->semaphores[*size] = 0;
		group->cookies[(*size)++] = (u64)group->uprobes.pid << 32 | site->id;
	}
}

static int link_sites(const struct site **sites, size_t count, pid_t pid, enum stage stage,
		      links_t *links)
{
	u64 *columns = calloc(3 * count, sizeof(u64));
	struct group group = { .session = sites[0]->producer->session,
			       .stage = stage,
			       .offsets = columns,
			       .semaphores = columns + count,
			       .cookies = columns + 2 * count,
			       .links = links };
	int result = columns ? 0 : fail_memory(), user_sites = 0;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", sites[0]->binary->fd);
	group.uprobes = (struct uprobes){ .path = path,
					  .pid = pid,
					  .offsets = group.offsets,
					  .semaphores = group.semaphores,
					  .cookies = group.cookies };
	for (size_t done = 0; result >= 0 && done < count; done += group.uprobes.count) {
		gather(&group, sites + done, count - done);
		group.uprobes.program =
			producer_program_fd(sites[done]->producer, sites[done]->program);
		result = group.uprobes.program < 0 ? group.uprobes.program : link_group(&group);
		if (result > 0 && !sites[done]->producer->is_internal)
			user_sites += result;
	}
	free(columns);
	return result < 0 ? result : user_sites;
}

/* A site has one kind of link only, or its hits would count twice. @pid is 0 for every process. */
static bool is_armed_by(const struct site *site, pid_t pid, enum stage stage)
{
	bool is_per_process = !selection.exact || streq(site->program, PER_PROCESS_PROGRAM);

	if (stage == STAGE_LOADED)
		return site->semaphore_way != SEMAPHORE_WITH_SITE;
	return site->semaphore_way != SEMAPHORE_DEFERS_SITE && is_per_process == (pid != 0);
}

static int arm(struct binary *binary, pid_t pid, enum stage stage, links_t *links)
{
	VEC(const struct site *) sites = {};
	int result = 0;

	vec_for_each(site, &binary->sites) {
		if (!result && is_armed_by(*site, pid, stage))
			result = vec_push(&sites, *site);
	}
	if (!result && sites.len && watch_check(sites.items[0]->producer->session, binary))
		result = link_sites(sites.items, sites.len, pid, stage, links);
	if (result > 0)
		log_debug("%s %d site%s in %s for %s%.0d by %s",
			  stage == STAGE_LOADED ? "raised the semaphores of" : "armed", result,
			  plural(result), binary->path, pid ? "PID " : "every process", pid,
			  feature_present(FEATURE_UPROBE_MULTI) ? "uprobe_multi" : "perf events");
	vec_free(&sites);
	return result;
}

static bool is_on_overlay(const struct binary *binary)
{
	struct statfs system;

	return !fstatfs(binary->fd, &system) && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

/* overlayfs does not name the lower file, so identify it by its stat data. */
bool is_same_lower_file(const struct binary *a, const struct binary *b)
{
	struct stat x, y;

	return !fstat(a->fd, &x) && !fstat(b->fd, &y) && (u32)x.st_ino == (u32)y.st_ino &&
	       x.st_size == y.st_size && x.st_ctim.tv_sec == y.st_ctim.tv_sec &&
	       x.st_ctim.tv_nsec == y.st_ctim.tv_nsec && (is_on_overlay(a) || is_on_overlay(b));
}

int links_arm_file(struct binary *binary)
{
	if (!selection.exact || binary->is_armed || !binary->sites.len)
		return 0;
	binary->is_armed = true;
	map_for_each(struct binary *, other, &binary->sites.items[0]->producer->session->files) {
		if ((*other)->links.len && is_same_lower_file(binary, *other))
			return 0;
	}
	return arm(binary, 0, STAGE_AT_ONCE, &binary->links);
}

int links_follow_copy_up(struct binary *binary)
{
	if (!binary->is_armed || !watch_take_copy_up(binary) || !is_on_overlay(binary))
		return 0;
	return arm(binary, 0, STAGE_AT_ONCE, &binary->links);
}

int links_arm_loaded(struct binary *binary, pid_t pid, links_t *links)
{
	return arm(binary, pid, STAGE_LOADED, links);
}

int links_prepare(const struct binary *binary)
{
	int err = 0;

	vec_for_each(site, &binary->sites)
		err = err ?: producer_load((*site)->producer);
	return err;
}

int links_arm(struct binary *binary, pid_t pid, links_t *links)
{
	int for_all = links_arm_file(binary);
	int for_one = for_all < 0 ? for_all : arm(binary, pid, STAGE_AT_ONCE, links);

	return for_one < 0 ? for_one : for_all + for_one;
}

void links_close(struct session *session, links_t *links, bool is_live)
{
	vec_for_each(link, links)
		closer_add(*link, is_live);
	session->open_links -= links->len;
	vec_free(links);
}
