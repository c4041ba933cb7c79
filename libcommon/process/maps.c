// SPDX-License-Identifier: MIT
#include "process/maps.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/procfs.h"

typedef int visit_fn(const struct mapping *mapping, void *data);

/* A line is "start-end perms offset major:minor inode path". */
static bool parse_line(char *line, bool code_only, struct mapping *mapping)
{
	char *at;

	mapping->start = strtoull(line, &at, 16);
	if (*at != '-')
		return false;
	mapping->end = strtoull(at + 1, &at, 16);
	if (strnlen(at, 6) < 6 || (code_only && at[3] != 'x'))
		return false;
	mapping->is_writable = at[2] == 'w';
	mapping->offset = strtoull(at + 6, &at, 16);
	mapping->file.device = strtoull(at, &at, 16) << 32;
	if (*at != ':')
		return false;
	mapping->file.device |= strtoull(at + 1, &at, 16);
	mapping->file.inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	strip_deleted(at);
	mapping->path = at;
	return mapping->file.inode && *at == '/';
}

/*
 * Newer kernels show a memory map to CAP_PERFMON, but not the files in it. The link is refused too
 * if the process goes while it is being read.
 */
static bool hides_files(pid_t pid)
{
	char path[PATH_MAX];

	return proc_executable(pid, path, sizeof(path)) == -EACCES &&
	       proc_status_number(pid, "Tgid") > 0;
}

/* Once the main thread has exited, only the other threads show the process's memory. */
static int read_maps(pid_t *pid, struct buf *text)
{
	int err = proc_read(*pid, "maps", text);
	pids_t threads = {};

	if (!err && !text->len && !proc_list_threads(*pid, &threads) && threads.len > 1) {
		*pid = threads.items[threads.items[0] == *pid];
		err = proc_read(*pid, "maps", text);
	}
	vec_free(&threads);
	if (!err && text->len && hides_files(*pid))
		err = -EACCES;
	if (err == -ESRCH)
		return fail(ESRCH, "process %d has exited; choose one that is running", *pid);
	if (err)
		return fail(-err, "cannot read the memory map of process %d: %s; %s", *pid,
			    strerror(-err),
			    err == -EACCES || err == -EPERM ? "use sudo, or add CAP_SYS_PTRACE" :
							      "raise that limit");
	return 0;
}

static int visit_lines(pid_t pid, bool code_only, visit_fn *visit, void *data)
{
	struct mapping mapping = { .pid = pid };
	struct buf text = {};
	int result = read_maps(&mapping.pid, &text);

	for (char *rest = text.data; !result && rest;) {
		if (parse_line(strsep(&rest, "\n"), code_only, &mapping))
			result = visit(&mapping, data);
	}
	buf_free(&text);
	return result;
}

int maps_each(pid_t pid, visit_fn *visit, void *data)
{
	return visit_lines(pid, true, visit, data);
}

static int find_writable(const struct mapping *mapping, void *data)
{
	struct mapping *wanted = data;
	u64 distance = wanted->offset - mapping->offset;

	if (!mapping->is_writable || !same_file(&mapping->file, &wanted->file) ||
	    distance >= mapping->end - mapping->start)
		return 0;
	wanted->start = mapping->start + distance;
	return 1;
}

u64 maps_find_writable(pid_t pid, const struct file_id *file, u64 offset)
{
	struct mapping wanted = { .file = *file, .offset = offset };

	visit_lines(pid, false, find_writable, &wanted);
	return wanted.start;
}

struct count {
	u64 size;
	size_t found;
};

static int count_if_sized(const struct mapping *mapping, void *data)
{
	struct count *count = data;

	count->found += mapping->is_writable && mapping->end - mapping->start == count->size;
	return 0;
}

size_t maps_count_writable(pid_t pid, u64 size)
{
	struct count count = { size };

	visit_lines(pid, false, count_if_sized, &count);
	return count.found;
}

static int find_own_mapping(const struct mapping *mapping, void *data)
{
	struct mapping *wanted = data;

	wanted->file = mapping->file;
	return mapping->start == wanted->start;
}

int file_id_of(int fd, struct file_id *id)
{
	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	struct mapping own = { .start = (u64)page };
	int found;

	if (page == MAP_FAILED)
		return fail(errno, "cannot map a file to identify it: %m; check its file system");
	found = visit_lines(getpid(), false, find_own_mapping, &own);
	munmap(page, 1);
	*id = own.file;
	if (!found)
		return fail(ENOENT, "a mapped file is missing from /proc/self/maps; check /proc");
	return min(found, 0);
}

/* Returns @fd if it is the mapped file, and otherwise closes it. */
static int keep_if_mapped(int fd, const struct mapping *mapping)
{
	struct stat status;
	struct file_id id;

	if (fd < 0)
		return fd;
	if (!fstat(fd, &status) && status.st_ino == mapping->file.inode)
		return fd;
	if (!file_id_of(fd, &id) && same_file(&id, &mapping->file))
		return fd;
	close(fd);
	return -ESTALE;
}

static int open_by_descriptor(const struct mapping *mapping)
{
	char path[PATH_MAX];
	const struct dirent *entry;
	struct stat status;
	DIR *directory;
	int fd = -ENOENT;

	snprintf(path, sizeof(path), "/proc/%d/fd", mapping->pid);
	directory = opendir(path);
	while (directory && fd < 0 && (entry = readdir(directory))) {
		snprintf(path, sizeof(path), "/proc/%d/fd/%s", mapping->pid, entry->d_name);
		if (!stat(path, &status) && status.st_ino == mapping->file.inode)
			fd = keep_if_mapped(open_regular(path), mapping);
	}
	if (directory)
		closedir(directory);
	return fd;
}

/* Without the privilege for map_files, any other way to the same file will do. */
static int open_unprivileged(const struct mapping *mapping, const char *root)
{
	char executable[32];
	int fd = keep_if_mapped(open_regular_in(root, mapping->path), mapping);

	snprintf(executable, sizeof(executable), "/proc/%d/exe", mapping->pid);
	if (fd < 0)
		fd = keep_if_mapped(open_regular(executable), mapping);
	if (fd < 0)
		fd = open_by_descriptor(mapping);
	if (fd < 0)
		return fail(
			EACCES,
			"cannot open %s as process %d maps it; use sudo, or add CAP_CHECKPOINT_RESTORE",
			mapping->path, mapping->pid);
	return fd;
}

int mapping_open(const struct mapping *mapping, struct binary **result)
{
	char root[32], link[80];
	int fd;

	snprintf(root, sizeof(root), "/proc/%d/root", mapping->pid);
	snprintf(link, sizeof(link), "/proc/%d/map_files/%llx-%llx", mapping->pid, mapping->start,
		 mapping->end);
	fd = keep_if_mapped(open_regular(link), mapping);
	if (fd == -EPERM || fd == -EACCES)
		fd = open_unprivileged(mapping, root);
	return fd < 0 ? fd : binary_from_fd(fd, mapping->path, root, result);
}
