// SPDX-License-Identifier: MIT
/* Finds the user behind sudo, and creates output files safely on their behalf. */
#include "util/caller.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "util/log.h"

#define LINKS_MAX 40 /* as in the kernel */

static bool read_id(const char *variable, unsigned int *id)
{
	const char *text = getenv(variable);
	char *end;

	if (!text)
		return false;
	*id = strtoul(text, &end, 10);
	return end != text && !*end;
}

bool sudo_caller(uid_t *uid, gid_t *gid)
{
	if (!geteuid() && read_id("SUDO_UID", uid) && read_id("SUDO_GID", gid) && *uid)
		return true;
	*uid = geteuid();
	*gid = getegid();
	return false;
}

/* A path is opened one component at a time, so that each symbolic link's owner is checked. */
struct walk {
	const char *path;
	bool is_sudo;
	uid_t uid;
	gid_t gid;
	int links;
};

static int fail_write(const struct walk *walk)
{
	return fail(errno, "cannot write %s: %m; choose another path", walk->path);
}

static int fail_link(const struct walk *walk)
{
	return fail(
		ELOOP,
		"%s leads through a link that another user may have planted; remove it or choose another path",
		walk->path);
}

static int open_existing(const struct walk *walk, int directory, const char *name, int flags)
{
	/* O_NONBLOCK, or a FIFO with no reader would hang the open. */
	int fd = openat(directory, name, flags | O_WRONLY | O_NOCTTY | O_NONBLOCK), err = 0;
	struct stat status;

	if (fd < 0)
		return fail_write(walk);
	if (fstat(fd, &status) || fcntl(fd, F_SETFL, 0))
		err = fail_write(walk);
	else if (S_ISREG(status.st_mode))
		err = status.st_nlink > 1 ? fail_link(walk) :
		      ftruncate(fd, 0)	  ? fail_write(walk) :
					    0;
	if (err)
		close(fd);
	return err ?: fd;
}

static int open_file(const struct walk *walk, int directory, const char *name, int flags)
{
	int fd = openat(directory, name, flags | O_WRONLY | O_CREAT | O_EXCL, 0666);

	if (fd < 0)
		return errno == EEXIST ? open_existing(walk, directory, name, flags) :
					 fail_write(walk);
	if (walk->is_sudo && fchown(fd, walk->uid, walk->gid))
		log_warn("%s stays owned by root: %m", walk->path);
	return fd;
}

static int open_path(struct walk *walk, int start, const char *path, bool is_file);

/* Opens the target of the symbolic link @handle, which is in @directory. */
static int follow_link(struct walk *walk, int directory, int handle, bool is_file)
{
	char target[PATH_MAX] = "";

	errno = ELOOP; /* unless readlinkat() fails */
	if (++walk->links > LINKS_MAX || readlinkat(handle, "", target, sizeof(target) - 1) < 0)
		return fail_write(walk);
	return open_path(walk, directory, target, is_file);
}

/* Opens one component: the output file if @is_file, and otherwise a directory. */
static int open_component(struct walk *walk, int directory, const char *name, bool is_file)
{
	int fd, handle = openat(directory, name, O_CLOEXEC | O_NOFOLLOW | O_PATH);
	struct statfs system;
	struct stat status;
	bool is_link = handle >= 0 && !fstat(handle, &status) && S_ISLNK(status.st_mode);
	/* Only the kernel can follow the links in /proc, and users cannot create those. */
	bool is_proc_link =
		is_link && !fstatfs(handle, &system) && system.f_type == PROC_SUPER_MAGIC;
	int flags = O_CLOEXEC | (is_proc_link ? 0 : O_NOFOLLOW);

	if (is_link && !is_proc_link)
		fd = status.st_uid && status.st_uid != walk->uid ?
			     fail_link(walk) :
			     follow_link(walk, directory, handle, is_file);
	else if (is_file)
		fd = open_file(walk, directory, name, flags);
	else if ((fd = openat(directory, name, flags | O_PATH | O_DIRECTORY)) < 0)
		fd = fail_write(walk);
	if (handle >= 0)
		close(handle);
	return fd;
}

/* Opens @path relative to the directory @start, which stays open. */
static int open_path(struct walk *walk, int start, const char *path, bool is_file)
{
	for (int directory = start, next;; directory = next) {
		size_t len = *path == '/' ? 1 : strcspn(path, "/");
		bool is_output = is_file && !path[len];
		char name[PATH_MAX];

		snprintf(name, sizeof(name), "%.*s", (int)len, path);
		next = open_component(walk, directory, name, is_output);
		if (directory != start)
			close(directory);
		path += len + strspn(path + len, "/");
		if (next < 0 || is_output || (!is_file && !*path))
			return next;
	}
}

int caller_create_file(const char *path)
{
	struct walk walk = { .path = path };

	walk.is_sudo = sudo_caller(&walk.uid, &walk.gid);
	errno = ENAMETOOLONG;
	return strlen(path) < PATH_MAX ? open_path(&walk, AT_FDCWD, path, true) : fail_write(&walk);
}
