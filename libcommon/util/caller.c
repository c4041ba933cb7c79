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
	struct claim *claim;
	const char *path;
	mode_t mode;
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

static bool is_stranger(const struct walk *walk, uid_t owner)
{
	return owner && owner != walk->uid;
}

/* Whether @file is another user's, in a directory where users other than the caller can write. */
static bool may_be_planted(const struct walk *walk, int directory, const struct stat *file)
{
	struct stat status;

	if (!is_stranger(walk, file->st_uid) || S_ISCHR(file->st_mode) || walk->claim->is_inherited)
		return false;
	return fstatat(directory, "", &status, AT_EMPTY_PATH) || is_stranger(walk, status.st_uid) ||
	       (status.st_mode & (S_IWGRP | S_IWOTH));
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
	else if (S_ISREG(status.st_mode) && status.st_nlink > 1)
		err = fail_link(walk);
	else if (may_be_planted(walk, directory, &status))
		err = fail(
			EPERM,
			"%s belongs to another user, who may have planted it; remove it or choose another path",
			walk->path);
	if (err)
		close(fd);
	return err ?: fd;
}

static int open_file(const struct walk *walk, int directory, const char *name, int flags)
{
	int fd = openat(directory, name, flags | O_WRONLY | O_CREAT | O_EXCL, walk->mode);
	struct claim *claim = walk->claim;

	claim->is_inherited = !(flags & O_NOFOLLOW);
	if (fd < 0)
		return errno == EEXIST ? open_existing(walk, directory, name, flags) :
					 fail_write(walk);
	if (walk->is_sudo && fchown(fd, walk->uid, walk->gid))
		log_warn("%s stays owned by root: %m", walk->path);
	claim->directory = openat(directory, ".", O_PATH | O_CLOEXEC);
	claim->new_name = claim->directory < 0 ? NULL : strdup(name);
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
		fd = is_stranger(walk, status.st_uid) ?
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

int claim_open(struct claim *claim, const char *path, mode_t mode)
{
	struct walk walk = { claim, path, mode };

	*claim = (struct claim){ path };
	walk.is_sudo = sudo_caller(&walk.uid, &walk.gid);
	errno = ENAMETOOLONG;
	claim->fd = strlen(path) < PATH_MAX ? open_path(&walk, AT_FDCWD, path, true) :
					      fail_write(&walk);
	claim->is_open = claim->fd >= 0;
	return min(claim->fd, 0);
}

void claim_keep(struct claim *claim)
{
	if (claim->new_name)
		close(claim->directory);
	free(claim->new_name);
	claim->new_name = NULL;
}

int claim_reset(struct claim *claim)
{
	struct stat status;

	claim_keep(claim);
	if (fstat(claim->fd, &status) || !S_ISREG(status.st_mode))
		return 0;
	if (ftruncate(claim->fd, 0))
		return fail_write(&(struct walk){ .path = claim->path });
	if (!claim->is_inherited && (status.st_mode & 077) &&
	    fchmod(claim->fd, status.st_mode & 0600))
		log_warn("%s stays open to other users: %m", claim->path);
	return 0;
}

int claim_close(struct claim *claim)
{
	int err = claim->is_open && close(claim->fd) ? errno : 0;

	if (claim->new_name)
		unlinkat(claim->directory, claim->new_name, 0);
	claim_keep(claim);
	claim->is_open = false;
	return err;
}
