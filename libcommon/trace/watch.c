// SPDX-License-Identifier: MIT
/* Compares a file with what was read from it, when inotify or its status reports a write. */
#include "trace/watch.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "util/clock.h"

#define HEAD_BYTES 4096 /* the program headers and the build ID */
#define SITE_CONTEXT 32 /* bytes on each side of a site */
#define QUIET_TIME NS_PER_SEC

static u32 add_range(u32 checksum, const struct binary *binary, u64 offset, size_t size)
{
	u8 bytes[HEAD_BYTES];
	ssize_t len = pread(binary->fd, bytes, size, (off_t)offset);

	return crc32(checksum, bytes, max(len, 0));
}

/* Covers what the sites depend on. Reading all of a large file would delay the disarming. */
static u32 fingerprint(const struct binary *binary)
{
	u32 checksum = add_range(0, binary, 0, HEAD_BYTES);

	checksum = add_range(checksum, binary, binary->header.e_shoff, HEAD_BYTES);
	vec_for_each(site, &binary->sites)
		checksum = add_range(checksum, binary,
				     (*site)->offset - min((*site)->offset, SITE_CONTEXT),
				     2UL * SITE_CONTEXT);
	return checksum;
}

static u64 birth_time(const struct binary *binary)
{
	struct statx status;

	if (statx(binary->fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) ||
	    !(status.stx_mask & STATX_BTIME))
		return 0;
	return status.stx_btime.tv_sec * NS_PER_SEC + status.stx_btime.tv_nsec;
}

/* Returns whether the time of the last write is new, and takes the present size. */
static bool read_status(struct binary *binary, u64 *size)
{
	const struct timespec before = binary->modified;
	struct stat status;

	*size = binary->size;
	if (fstat(binary->fd, &status))
		return false;
	*size = status.st_size;
	binary->modified = status.st_mtim;
	return status.st_mtim.tv_sec != before.tv_sec || status.st_mtim.tv_nsec != before.tv_nsec;
}

static void mark_changed(struct session *session, struct binary *binary)
{
	binary->watch.contents = CONTENTS_CHANGED;
	binary->watch.changed_at = clock_now();
	session->has_changed_files = true;
}

void watch_start(struct session *session, struct binary *binary)
{
	char path[32];
	u64 size;

	if (!session->bpf)
		return;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", binary->fd);
	binary->watch.descriptor =
		max(inotify_add_watch(session->writes, path, IN_MODIFY | IN_CLOSE_WRITE), 0);
	if (!binary->watch.descriptor && binary->user_sites)
		log_warn_once(
			"a write to a traced file will be noticed late, as inotify is not available; raise the limits in /proc/sys/fs/inotify");
	binary->watch.fingerprint = fingerprint(binary);
	binary->watch.born_at = birth_time(binary);
	/* It was written to while it was being read. */
	if (read_status(binary, &size) || size != binary->size)
		mark_changed(session, binary);
}

void watch_stop(struct session *session, struct binary *binary)
{
	if (binary->watch.descriptor)
		inotify_rm_watch(session->writes, binary->watch.descriptor);
	binary->watch.descriptor = 0;
}

bool watch_check(struct session *session, struct binary *binary)
{
	struct watch *watch = &binary->watch;
	bool is_touched;
	u64 size;

	if (binary->fd < 0 || !session->bpf)
		return true;
	is_touched = read_status(binary, &size);
	if (is_touched)
		watch->changed_at = clock_now();
	if (watch->contents != CONTENTS_AS_READ)
		return false;
	if (size != binary->size ||
	    ((is_touched || watch->writer) && fingerprint(binary) != watch->fingerprint)) {
		mark_changed(session, binary);
		return false;
	}
	watch->writer = WRITER_UNKNOWN;
	return true;
}

static void note_event(struct session *session, const struct inotify_event *event)
{
	map_for_each(struct binary *, file, &session->files) {
		struct watch *watch = &(*file)->watch;

		if (event->mask & IN_Q_OVERFLOW)
			watch->writer = WRITER_UNKNOWN;
		else if (watch->descriptor == event->wd)
			watch->writer = event->mask & IN_MODIFY ? WRITER_ACTIVE : WRITER_DONE;
	}
}

void watch_read(struct session *session)
{
	/* The events of a watched file have no name after them. */
	char events[64][sizeof(struct inotify_event)] __attribute__((aligned(8)));
	ssize_t len = read(session->writes, events, sizeof(events));

	if (len <= 0)
		return;
	for (size_t i = 0; i < len / sizeof(*events); i++)
		note_event(session, (const struct inotify_event *)events[i]);
	map_for_each(struct binary *, file, &session->files) {
		if ((*file)->watch.writer)
			watch_check(session, *file);
	}
}

bool watch_is_settled(const struct binary *binary)
{
	const struct watch *watch = &binary->watch;

	return watch->writer == WRITER_DONE ||
	       (watch->writer == WRITER_UNKNOWN && clock_now() - watch->changed_at > QUIET_TIME);
}

bool watch_take_copy_up(struct binary *binary)
{
	u64 before = binary->watch.born_at;

	binary->watch.born_at = birth_time(binary) ?: before;
	return before && binary->watch.born_at != before;
}
