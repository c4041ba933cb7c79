// SPDX-License-Identifier: MIT
/* Parses /proc/PID/maps, and opens the files that it lists. */
#include "process/maps.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/procfs.h"

/* A copy of a process's memory map, and a position in it. */
struct maps {
	struct buf text;
	char *rest;
	struct mapping mapping; /* the current line */
};

/* A line is "start-end perms offset major:minor inode path". False unless it maps a file. */
static bool parse_line(char *line, struct mapping *mapping)
{
	char *at;

	mapping->start = strtoull(line, &at, 16);
	if (*at != '-')
		return false;
	mapping->end = strtoull(at + 1, &at, 16);
	if (strnlen(at, 6) < 6)
		return false;
	mapping->is_executable = at[3] == 'x';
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
 * Newer kernels let CAP_PERFMON read a memory map but not open its files; /proc/PID/exe tells.
 * That link also gives EACCES if the process exits meanwhile, so check that it still exists.
 */
static bool hides_files(pid_t pid)
{
	char path[PATH_MAX];

	return proc_executable(pid, path, sizeof(path)) == -EACCES &&
	       proc_status_number(pid, "Tgid") > 0;
}

/* Once the main thread has exited, only the other threads show the process's memory. */
static int maps_read(pid_t pid, struct maps *maps)
{
	struct buf *text = &maps->text;
	int err = proc_read(pid, "maps", text);
	pids_t threads = {};

	if (!err && !text->len && !proc_list_threads(pid, &threads) && threads.len > 1) {
		pid = threads.items[threads.items[0] == pid];
		err = proc_read(pid, "maps", text);
	}
	vec_free(&threads);
	if (!err && text->len && hides_files(pid))
		err = -EACCES;
	if (err == -ESRCH)
		return fail(ESRCH, "process %d has exited; choose one that is running", pid);
	if (err)
		return fail(-err, "cannot read the memory map of process %d: %s; %s", pid,
			    strerror(-err),
			    err == -EACCES || err == -EPERM ? "use sudo, or add CAP_SYS_PTRACE" :
							      "raise that limit");
	maps->rest = text->data;
	maps->mapping.pid = pid;
	return 0;
}

/* The next mapping of a file, or NULL. */
static const struct mapping *maps_next(struct maps *maps)
{
	while (maps->rest) {
		if (parse_line(strsep(&maps->rest, "\n"), &maps->mapping))
			return &maps->mapping;
	}
	return NULL;
}

int maps_each(pid_t pid, int (*visit)(const struct mapping *mapping, void *data), void *data)
{
	struct maps maps = {};
	int result = maps_read(pid, &maps);

	for (const struct mapping *mapping; !result && (mapping = maps_next(&maps));)
		result = mapping->is_executable ? visit(mapping, data) : 0;
	buf_free(&maps.text);
	return result;
}

u64 maps_find_writable(pid_t pid, const struct file_id *file, u64 offset)
{
	struct maps maps = {};
	u64 address = 0;

	maps_read(pid, &maps);
	for (const struct mapping *mapping; !address && (mapping = maps_next(&maps));) {
		if (mapping->is_writable && same_file(&mapping->file, file) &&
		    offset - mapping->offset < mapping->end - mapping->start)
			address = mapping->start + offset - mapping->offset;
	}
	buf_free(&maps.text);
	return address;
}

bool maps_find_special(pid_t pid, const char *name, struct mapping *result)
{
	struct maps maps = {};
	char ending[32], *line;

	snprintf(ending, sizeof(ending), " [%s]\n", name);
	line = maps_read(pid, &maps) ? NULL : strstr(buf_str(&maps.text), ending);
	while (line && line > maps.text.data && line[-1] != '\n')
		line--;
	if (line)
		parse_line(line, result);
	buf_free(&maps.text);
	return line;
}

size_t maps_each_writable(pid_t pid, u64 size,
			  void (*visit)(const struct mapping *mapping, void *data), void *data)
{
	struct maps maps = {};
	size_t count = 0;

	maps_read(pid, &maps);
	for (const struct mapping *mapping; (mapping = maps_next(&maps));) {
		if (mapping->is_writable && mapping->end - mapping->start == size) {
			visit(mapping, data);
			count++;
		}
	}
	buf_free(&maps.text);
	return count;
}

/* Maps the file, and looks it up in our own memory map. */
int file_id_of(int fd, struct file_id *id)
{
	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	const struct mapping *mapping;
	struct maps maps = {};
	int err;

	if (page == MAP_FAILED)
		return fail(errno, "cannot map a file to identify it: %m; check its file system");
	err = maps_read(getpid(), &maps);
	do
		mapping = maps_next(&maps);
	while (mapping && mapping->start != (u64)page);
	*id = maps.mapping.file;
	munmap(page, 1);
	buf_free(&maps.text);
	if (!err && !mapping)
		return fail(ENOENT, "a mapped file is missing from /proc/self/maps; check /proc");
	return err;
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
	struct stat status;
	pids_t fds = {};
	int fd = -ENOENT;
	char path[64];

	proc_list(mapping->pid, "fd", &fds);
	for (size_t i = 0; fd < 0 && i < fds.len; i++) {
		snprintf(path, sizeof(path), "/proc/%d/fd/%d", mapping->pid, fds.items[i]);
		if (!stat(path, &status) && status.st_ino == mapping->file.inode)
			fd = keep_if_mapped(open_regular(path), mapping);
	}
	vec_free(&fds);
	return fd;
}

/* Without access to map_files, try the path, the executable and the process's descriptors. */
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
