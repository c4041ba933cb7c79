// SPDX-License-Identifier: MIT
/* Opens a process's perf map safely, and keeps its names with the process. */
#include "stack/perfmap.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/procfs.h"
#include "stack/table.h"
#include "util/clock.h"

struct perf_map {
	struct table names; /* first, so that table_free() frees the attachment */
	u64 checked_at;
	u64 size, changed_at; /* of the file, when it was read */
};

static const struct attachment_type perf_map_type = { sizeof(struct perf_map), .free = table_free };

/* "START SIZE name", in hex with or without 0x. */
static int parse_line(struct table *table, char *line)
{
	char *after_start, *after_size;
	u64 start = strtoull(line, &after_start, 16), size = strtoull(after_start, &after_size, 16);

	if (!start || !size || *after_size != ' ')
		return 0;
	return table_add(table, start, size, after_size + 1);
}

/* Its PID in its own namespace, which is the last of NSpid. */
static long own_pid(pid_t pid)
{
	struct buf status = {};
	char *line = proc_read(pid, "status", &status) ? NULL : strstr(status.data, "\nNSpid:");
	long own = pid;

	if (line) {
		line[1 + strcspn(line + 1, "\n")] = '\0';
		own = strtol(strrchr(line, '\t') ?: "0", NULL, 10);
	}
	buf_free(&status);
	return own;
}

/* Anyone can write to /tmp, so it must be a plain file of the process's user, or of root. */
static int open_map(pid_t pid, struct stat *status)
{
	char root[32], inside[48], outside[80];
	struct stat named;
	int fd;

	snprintf(root, sizeof(root), "/proc/%d/root", pid);
	snprintf(inside, sizeof(inside), "/tmp/perf-%ld.map", own_pid(pid));
	snprintf(outside, sizeof(outside), "%s%s", root, inside);
	if (lstat(outside, &named))
		return -ENOENT;
	fd = S_ISREG(named.st_mode) ? open_regular_in(root, inside) : -EINVAL;
	if (fd >= 0 && !fstat(fd, status) && status->st_dev == named.st_dev &&
	    status->st_ino == named.st_ino && status->st_nlink == 1 &&
	    (!status->st_uid || status->st_uid == proc_status_number(pid, "Uid")))
		return fd;
	if (fd >= 0)
		close(fd);
	log_warn_once("%s of process %d is not a plain file of its user's, and is ignored", inside,
		      pid);
	return -EPERM;
}

static void refresh(struct perf_map *map, pid_t pid)
{
	struct stat status;
	u64 changed_at;
	int fd = open_map(pid, &status);

	if (fd < 0)
		return;
	changed_at = status.st_mtim.tv_sec * NS_PER_SEC + status.st_mtim.tv_nsec;
	if ((u64)status.st_size == map->size && changed_at == map->changed_at) {
		close(fd);
		return;
	}
	map->size = status.st_size;
	map->changed_at = changed_at;
	table_free(&map->names);
	table_read(&map->names, fd, parse_line);
}

const char *perf_map_find(struct process *process, u64 address)
{
	struct perf_map *map = attachment_get(&process->attachments, &perf_map_type, process);

	if (!map)
		return NULL;
	/* Even for an address that has a name: a JIT puts new code where old code was. */
	if (clock_now() - map->checked_at > NS_PER_SEC) {
		refresh(map, process->pid);
		map->checked_at = clock_now();
	}
	return table_find(&map->names, address, NULL);
}

bool perf_map_exists(struct process *process)
{
	const struct perf_map *map = attachment_get(&process->attachments, &perf_map_type, process);

	return map && map->size;
}
