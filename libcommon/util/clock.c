// SPDX-License-Identifier: MIT
/* Undoes the offset of a time namespace, and converts monotonic times to wall-clock times. */
#include "util/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char *proc_path(char path[64], pid_t pid, const char *name)
{
	if (pid)
		snprintf(path, 64, "/proc/%d/%s", pid, name);
	else
		snprintf(path, 64, "/proc/self/%s", name);
	return path;
}

s64 clock_offset_of(pid_t pid)
{
	char path[64], line[128] = "", *end;
	struct stat own, children;
	s64 seconds;
	FILE *file;

	/* The offsets that /proc shows are those of the namespace for children. */
	if (stat(proc_path(path, pid, "ns/time"), &own) ||
	    stat(proc_path(path, pid, "ns/time_for_children"), &children) ||
	    own.st_ino != children.st_ino)
		return 0;
	file = fopen(proc_path(path, pid, "timens_offsets"), "re");
	if (!file)
		return 0;
	end = fgets(line, sizeof(line), file);
	fclose(file);
	if (!end || !starts_with(line, "monotonic"))
		return 0;
	seconds = strtoll(line + strlen("monotonic"), &end, 10);
	return seconds * (s64)NS_PER_SEC + strtoll(end, NULL, 10);
}

void clock_init(void)
{
	clock_offset = clock_offset_of(0);
}

u64 clock_to_wall(u64 time)
{
	static u64 offset, check_at;

	if (time >= check_at) {
		u64 now = clock_now();
		u64 fresh = clock_read(CLOCK_REALTIME) - now;

		/* Follow changes to the system time, but ignore jitter between the readings. */
		if (llabs((s64)(fresh - offset)) > (s64)NS_PER_MS)
			offset = fresh;
		check_at = now + NS_PER_SEC;
	}
	return time + offset;
}
