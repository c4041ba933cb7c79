// SPDX-License-Identifier: MIT
/* Reads and parses the files and directories under /proc/PID. */
#include "process/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/values.h"

#define PROC_FILE_MAX (256 << 20)
#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_THREADS = 20
};

int proc_check_mount(void)
{
	char self[16] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) < 0 ||
	    strtol(self, NULL, 10) != getpid())
		return fail(
			ENOENT,
			"/proc is not that of this PID namespace; mount it, as unshare --mount-proc does");
	return 0;
}

/* Many callers take any failure to mean that the process exited, so warn of other causes. */
static int open_error(int error)
{
	if (error == EMFILE || error == ENFILE)
		log_warn_once(
			"too few descriptors to read /proc, so processes may be missed; raise ulimit -n");
	return error == ENOENT ? -ESRCH : -error;
}

int proc_read(pid_t pid, const char *file, struct buf *text)
{
	char path[64];
	ssize_t len = 1;
	int fd, err = 0;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
	text->len = 0;
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return open_error(errno);
	while (!err && len) {
		if (text->len > PROC_FILE_MAX || !buf_grow(text, 4096))
			err = -ENOMEM;
		else if ((len = read(fd, text->data + text->len, 4096)) < 0)
			err = -errno;
		else
			text->len += len;
	}
	close(fd);
	buf_str(text);
	return err;
}

static long stat_field(const char *state, int number)
{
	for (int i = STAT_STATE; state && i < number; i++)
		state = strchr(state + 1, ' ');
	return state ? strtol(state, NULL, 10) : 0;
}

static int parse_stat(const char *text, struct process_stat *stat)
{
	/* The name may itself contain parentheses. */
	const char *name = strchr(text, '('), *end = strrchr(text, ')');

	if (!name || !end || end < name || strlen(end) < 3)
		return -ESRCH;
	snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(end - name - 1), name + 1);
	stat->parent = (pid_t)stat_field(end + 2, STAT_PARENT);
	stat->is_kernel_thread = stat_field(end + 2, STAT_FLAGS) & PF_KTHREAD;
	stat->leader_is_exiting = stat_field(end + 2, STAT_FLAGS) & PF_EXITING;
	stat->leader_has_exited = end[2] == 'Z' || end[2] == 'X';
	stat->has_exited = stat->leader_has_exited && stat_field(end + 2, STAT_THREADS) <= 1;
	return 0;
}

int proc_stat(pid_t pid, struct process_stat *stat)
{
	struct buf text = {};
	int err = proc_read(pid, "stat", &text) ?: parse_stat(buf_str(&text), stat);

	buf_free(&text);
	return err;
}

long proc_status_number(pid_t pid, const char *field)
{
	struct buf text = {};
	long result = proc_read(pid, "status", &text);
	char label[32];
	const char *line;

	snprintf(label, sizeof(label), "\n%s:", field);
	line = strstr(buf_str(&text), label);
	if (!result)
		result = line ? strtol(line + strlen(label), NULL, 10) : -ENOENT;
	buf_free(&text);
	return result;
}

void strip_deleted(char *path)
{
	static const char mark[] = " (deleted)";

	if (ends_with(path, mark))
		path[strlen(path) - strlen(mark)] = '\0';
}

int proc_executable(pid_t pid, char *path, size_t size)
{
	char link[32];
	ssize_t len;

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	len = readlink(link, path, size - 1);
	if (len < 0)
		return -errno;
	path[len] = '\0';
	strip_deleted(path);
	return 0;
}

static int list_numbers(const char *path, pids_t *pids)
{
	DIR *directory = opendir(path);
	const struct dirent *entry;
	int err = 0;

	if (!directory)
		return fail(errno == ENOENT ? ESRCH : errno, "cannot list %s: %m; try sudo", path);
	while (!err && (entry = readdir(directory))) {
		if (is_all_digits(entry->d_name))
			err = vec_push(pids, (pid_t)strtol(entry->d_name, NULL, 10));
	}
	closedir(directory);
	return err;
}

int proc_list_processes(pids_t *pids)
{
	return list_numbers("/proc", pids);
}

int proc_list(pid_t pid, const char *directory, pids_t *numbers)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, directory);
	return list_numbers(path, numbers);
}

int proc_list_sockets(pid_t pid, struct map *inodes)
{
	pids_t fds = {};
	int err = proc_list(pid, "fd", &fds);
	char path[64];

	vec_for_each(fd, &fds) {
		char target[32] = "";
		u32 inode;

		snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, *fd);
		if (readlink(path, target, sizeof(target) - 1) < 0 && errno != ENOENT)
			err = fail(errno, "cannot read %s: %m; try sudo", path);
		if (!starts_with(target, "socket:["))
			continue;
		inode = strtoul(strchr(target, '[') + 1, NULL, 10);
		if (!map_ensure(inodes, &inode, sizeof(inode), 0))
			err = fail_memory();
	}
	vec_free(&fds);
	return err;
}

bool pids_contain(const pids_t *pids, pid_t pid)
{
	vec_for_each(item, pids) {
		if (*item == pid)
			return true;
	}
	return false;
}
