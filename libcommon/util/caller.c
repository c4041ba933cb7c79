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

/* Replaces the first @len bytes of @rest with the target of the symbolic link @handle. */
static int expand_link(struct walk *walk, int handle, char rest[PATH_MAX], size_t len)
{
	size_t kept = strlen(rest + len) + 1;
	char text[PATH_MAX];
	ssize_t added = readlinkat(handle, "", text, sizeof(text));

	if (added < 0)
		return fail_write(walk);
	errno = ++walk->links > LINKS_MAX ? ELOOP : added + kept > PATH_MAX ? ENAMETOOLONG : 0;
	if (errno)
		return fail_write(walk);
	memmove(rest + added, rest + len, kept);
	memcpy(rest, text, added);
	return 0;
}

/*
 * Checks @name, the first component of @rest. Returns the flags to open it with, a failure, or 0
 * if it was a symbolic link that is now expanded in @rest. Links in /proc are left to the kernel:
 * only it can follow them, and users cannot create them.
 */
static int check_component(struct walk *walk, int directory, const char *name, char rest[PATH_MAX])
{
	int result = O_CLOEXEC | O_NOFOLLOW, handle = openat(directory, name, result | O_PATH);
	struct statfs system;
	struct stat status;

	if (handle < 0)
		return result;
	if (!fstat(handle, &status) && S_ISLNK(status.st_mode)) {
		if (!fstatfs(handle, &system) && system.f_type == PROC_SUPER_MAGIC)
			result = O_CLOEXEC;
		else if (status.st_uid && status.st_uid != walk->uid)
			result = fail_link(walk);
		else
			result = expand_link(walk, handle, rest, strlen(name));
	}
	close(handle);
	return result;
}

/* Opens @rest. The caller closes @directory, the last directory that was opened. */
static int walk_to_file(struct walk *walk, int *directory, char rest[PATH_MAX])
{
	for (;;) {
		size_t len = *rest == '/' ? 1 : strcspn(rest, "/");
		char name[PATH_MAX];
		int flags, next;

		snprintf(name, sizeof(name), "%.*s", (int)len, rest);
		flags = check_component(walk, *directory, name, rest);
		if (flags < 0)
			return flags;
		if (!flags)
			continue;
		if (!rest[len])
			return open_file(walk, *directory, name, flags);
		next = openat(*directory, name, flags | O_PATH | O_DIRECTORY);
		if (next < 0)
			return fail_write(walk);
		if (*directory >= 0)
			close(*directory);
		*directory = next;
		len += strspn(rest + len, "/");
		memmove(rest, rest + len, strlen(rest + len) + 1);
	}
}

int caller_create_file(const char *path)
{
	struct walk walk = { .path = path };
	int directory = AT_FDCWD, fd;
	char rest[PATH_MAX];

	walk.is_sudo = sudo_caller(&walk.uid, &walk.gid);
	if (snprintf(rest, sizeof(rest), "%s", path) >= PATH_MAX) {
		errno = ENAMETOOLONG;
		return fail_write(&walk);
	}
	fd = walk_to_file(&walk, &directory, rest);
	if (directory >= 0)
		close(directory);
	return fd;
}
