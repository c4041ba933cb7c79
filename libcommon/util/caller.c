// SPDX-License-Identifier: MIT
#include "util/caller.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/log.h"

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

static int fail_write(const char *path)
{
	return fail(errno, "cannot write %s: %m; choose another path", path);
}

static int fail_link(const char *path)
{
	return fail(
		ELOOP,
		"%s is a link that another user may have planted; remove it or choose another path",
		path);
}

static int open_existing(const char *path, uid_t caller)
{
	struct stat status;
	bool own_link = !lstat(path, &status) && S_ISLNK(status.st_mode) &&
			(!status.st_uid || status.st_uid == caller);
	/* O_NONBLOCK, or a FIFO with no reader would hang the open. */
	int fd = open(path,
		      O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | (own_link ? 0 : O_NOFOLLOW));
	int err = 0;

	if (fd < 0)
		return errno == ELOOP ? fail_link(path) : fail_write(path);
	if (fstat(fd, &status) || fcntl(fd, F_SETFL, 0))
		err = fail_write(path);
	else if (S_ISREG(status.st_mode))
		err = status.st_nlink > 1 ? fail_link(path) :
		      ftruncate(fd, 0)	  ? fail_write(path) :
					    0;
	if (err)
		close(fd);
	return err ?: fd;
}

int caller_create_file(const char *path)
{
	uid_t uid;
	gid_t gid;
	bool sudo = sudo_caller(&uid, &gid);
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	if (fd < 0)
		return errno == EEXIST ? open_existing(path, uid) : fail_write(path);
	if (sudo && fchown(fd, uid, gid))
		log_warn("%s stays owned by root: %m", path);
	return fd;
}
