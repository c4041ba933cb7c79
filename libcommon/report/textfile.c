// SPDX-License-Identifier: MIT
/* Replaces the --metrics file atomically, and holds a lock on it that other runs respect. */
#include "report/textfile.h"

#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report/output.h"
#include "util/caller.h"

#define MODE 0644 /* less the umask; the exporter runs as another user */
#define TAIL_SIZE 2048

static const char *path;
static char *draft_path;
static struct claim found; /* what was at the path at first, until it is replaced */
static FILE *current;	   /* open for the sake of its lock */

static int fail_write(void)
{
	return fail(errno, "cannot write %s: %m; make room, or choose another path", path);
}

/* Takes a write lock. Returns whether another process has one. */
static bool lock(int fd)
{
	/* Asked as a reader, so that the read locks which any user can take do not count. */
	struct flock holder = { .l_type = F_RDLCK };

	return fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) &&
	       !fcntl(fd, F_GETLK, &holder) && holder.l_type != F_UNLCK;
}

static int open_draft(struct claim *draft)
{
	unlink(draft_path); /* anyone can guess that name */
	return claim_open(draft, draft_path, MODE);
}

int textfile_open(const char *file_path)
{
	struct claim draft = {};
	struct stat status;
	int err;

	path = file_path;
	/* A rename would put a plain file in the place of /dev/null. */
	if (!lstat(path, &status) && !S_ISREG(status.st_mode))
		return fail(
			EINVAL,
			"%s is not a plain file, and --metrics would replace it; choose another path",
			path);
	/* The collector reads only what ends in .prom. */
	if (asprintf(&draft_path, "%s.%d.new", path, getpid()) < 0)
		return fail_memory();
	err = claim_open(&found, path, MODE) ?: output_register("--metrics", found.fd);
	if (!err && lock(found.fd)) {
		claim_keep(&found);
		return fail(EBUSY,
			    "another run keeps its metrics in %s; give each run its own file",
			    path);
	}
	err = err ?: open_draft(&draft);
	if (!err && write(draft.fd, "\n", 1) < 0)
		err = fail_write();
	claim_close(&draft);
	return err;
}

int textfile_replace(void (*put)(FILE *file))
{
	struct claim draft;
	int err = open_draft(&draft);
	FILE *file = err ? NULL : fdopen(draft.fd, "w");

	if (!file) {
		err = err ?: fail_write();
		claim_close(&draft);
		return err;
	}
	claim_keep(&draft);
	lock(draft.fd);
	put(file);
	if (fflush(file) || ferror(file) || rename(draft_path, path)) {
		err = fail_write();
		unlink(draft_path);
		fclose(file);
		return err;
	}
	claim_keep(&found);
	claim_close(&found);
	if (current)
		fclose(current);
	current = file;
	return 0;
}

static bool tail_has(int directory, const char *name, const char *text)
{
	char tail[TAIL_SIZE];
	struct stat status;
	ssize_t len;
	int fd;

	if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
		return false;
	fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return false;
	len = pread(fd, tail, sizeof(tail), max(status.st_size - TAIL_SIZE, 0));
	close(fd);
	return len > 0 && memmem(tail, len, text, strlen(text));
}

bool textfile_neighbour_has(const char *text)
{
	char copy[PATH_MAX];
	bool has = false;
	DIR *directory;

	snprintf(copy, sizeof(copy), "%s", path);
	directory = opendir(dirname(copy));
	if (!directory)
		return false;
	for (const struct dirent *entry; !has && (entry = readdir(directory));) {
		has = ends_with(entry->d_name, ".prom") && !streq(entry->d_name, base_name(path)) &&
		      tail_has(dirfd(directory), entry->d_name, text);
	}
	closedir(directory);
	return has;
}

void textfile_close(void)
{
	claim_close(&found);
	if (current)
		fclose(current);
	free(draft_path);
	current = NULL;
	draft_path = NULL;
}
