// SPDX-License-Identifier: MIT
/* Resolves the path of --cgroup through the mount table, and tests processes against it. */
#include "process/cgroup.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/procfs.h"

struct mount {
	const char *root; /* the cgroup at the mount point */
	const char *point;
	const char *options; /* NULL for version 2 */
};

/* A line is "id parent device root point options [tags] - type source options". */
static bool parse_mount(char *line, struct mount *mount)
{
	char *tail = strstr(line, " - ");
	const char *type;

	if (!tail)
		return false;
	tail += strlen(" - ");
	for (int i = 0; i < 3; i++)
		strsep(&line, " ");
	mount->root = strsep(&line, " ");
	mount->point = strsep(&line, " ");
	type = strsep(&tail, " ");
	strsep(&tail, " ");
	mount->options = streq(type, "cgroup") ? tail : NULL;
	return mount->point && (mount->options || streq(type, "cgroup2"));
}

/* What follows @directory in @path, or NULL if @path is not it or below it. */
static const char *path_below(const char *path, const char *directory)
{
	size_t len = strlen(directory);

	return starts_with(path, directory) && (!path[len] || path[len] == '/') ? path + len : NULL;
}

static bool find_in_mount(const char *directory, const struct mount *mount, struct cgroup *cgroup)
{
	char *real = realpath(directory, NULL);
	const char *rest = real ? path_below(real, mount->point) : NULL;
	struct stat status;
	bool found = rest && !stat(real, &status) && S_ISDIR(status.st_mode) &&
		     asprintf(&cgroup->path, "%s%s", streq(mount->root, "/") ? "" : mount->root,
			      rest) >= 0;

	if (found)
		cgroup->mount_options = mount->options ? strdup(mount->options) : NULL;
	free(real);
	return found;
}

int cgroup_resolve(const char *given, struct cgroup *cgroup)
{
	struct buf mounts = {}, inside = {};
	bool found = false;

	proc_read(getpid(), "mountinfo", &mounts);
	for (char *rest = mounts.data; !found && rest;) {
		struct mount mount;

		if (!parse_mount(strsep(&rest, "\n"), &mount))
			continue;
		inside.len = 0;
		buf_printf(&inside, "%s/%s", mount.point, given);
		found = find_in_mount(given, &mount, cgroup) ||
			(!mount.options && find_in_mount(buf_str(&inside), &mount, cgroup));
	}
	buf_free(&inside);
	buf_free(&mounts);
	return found ? 0 :
		       fail(ENOENT,
			    "%s is not a cgroup; give a path from /proc/PID/cgroup or under /sys/fs/cgroup",
			    given);
}

/* Whether @controllers, from /proc/PID/cgroup, name the hierarchy that @cgroup is in. */
static bool is_hierarchy(const struct cgroup *cgroup, char *controllers)
{
	const char *first = strsep(&controllers, ",");
	size_t len = strlen(first);

	if (!cgroup->mount_options || !len)
		return !cgroup->mount_options && !len;
	for (const char *at = cgroup->mount_options; (at = strchr(at, ','));) {
		at++;
		if (strcspn(at, ",") == len && starts_with(at, first))
			return true;
	}
	return false;
}

bool cgroup_contains(const struct cgroup *cgroup, pid_t pid)
{
	struct buf text = {};
	bool found = false;

	/* A line is "id:controllers:path". */
	for (char *rest = proc_read(pid, "cgroup", &text) ? NULL : text.data; rest && !found;) {
		char *line = strsep(&rest, "\n"), *controllers;

		strsep(&line, ":");
		controllers = strsep(&line, ":");
		found = line && is_hierarchy(cgroup, controllers) && path_below(line, cgroup->path);
	}
	buf_free(&text);
	return found;
}
