// SPDX-License-Identifier: MIT
/* The session's table of files. Its values are pointers, since a binary may be opened elsewhere. */
#include "trace/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "process/selection.h"
#include "trace/links.h"
#include "trace/watch.h"
#include "util/clock.h"

#define KEEP_TIME (5 * NS_PER_SEC) /* of an unused file, for the next short-lived process */

static void remove_file(struct session *session, struct binary **entry)
{
	struct binary *binary = *entry;

	watch_stop(session, binary);
	if (binary->is_named && binary->watch.contents != CONTENTS_REPLACED)
		selection_forget_file(&binary->id);
	links_close(session, &binary->links, true);
	vec_for_each(site, &binary->sites)
		site_free(*site);
	binary_free(binary);
	map_remove(&session->files, entry);
}

static int let_producers_pick(struct session *session, struct binary *binary)
{
	int err = usdt_load(binary);

	vec_for_each(producer, &session->producers) {
		if (!err && (*producer)->type->pick)
			err = (*producer)->type->pick((*producer)->context, binary);
	}
	binary_forget(binary);
	watch_start(session, binary);
	return err;
}

/* Takes over @binary. */
static int add_file(struct session *session, const struct file_id *id, struct binary *binary,
		    struct binary **result)
{
	struct binary **entry =
		binary ? map_add(&session->files, id, sizeof(*id), sizeof(void *)) : NULL;
	int err;

	if (!entry) {
		binary_free(binary);
		return fail_memory();
	}
	*entry = binary;
	binary->id = *id;
	binary->is_named = selection_names_file(id);
	binary->users = 1;
	err = file_is_elf(binary) ? let_producers_pick(session, binary) : 0;
	if (err)
		remove_file(session, entry);
	else
		*result = binary;
	return err;
}

static bool find_file(const struct session *session, const struct file_id *id,
		      struct binary **result)
{
	struct binary **entry = map_find(&session->files, id, sizeof(*id));

	if (entry)
		file_get(*result = *entry);
	return entry;
}

int file_of_mapping(struct session *session, const struct mapping *mapping, struct binary **result)
{
	struct binary *binary = NULL;
	int err;

	if (find_file(session, &mapping->file, result))
		return 0;
	err = mapping_open(mapping, &binary);
	if (err && err != -ENOEXEC)
		return err;
	/* Remember one that is not ELF too, so that later scans do not open it again. */
	if (err && (binary = calloc(1, sizeof(*binary))))
		binary->fd = -1;
	return add_file(session, &mapping->file, binary, result);
}

int file_adopt(struct session *session, struct binary *binary, struct binary **result)
{
	struct file_id id;
	int err = file_id_of(binary->fd, &id);

	if (err || find_file(session, &id, result)) {
		binary_free(binary);
		return err;
	}
	return add_file(session, &id, binary, result);
}

void file_put(struct binary *binary)
{
	if (!--binary->users)
		binary->unused_since = clock_now();
}

bool file_is_ready(const struct binary *binary, const struct mapping *code)
{
	const struct site *site = binary->shadowed;
	u64 bias = code->start - code->offset + site->offset - site->address;

	return maps_find_writable(code->pid, &code->file, site->semaphore_offset) ==
	       bias + site->usdt->semaphore;
}

bool file_is_deleted(const struct binary *binary)
{
	struct stat status;

	return fstat(binary->fd, &status) || !status.st_nlink;
}

/* Moves its entry to a key that no file has. Records and stack samples may still name it. */
static int retire(struct session *session, struct binary *binary)
{
	struct binary **entry = map_add(&session->files, &binary, sizeof(void *), sizeof(void *));

	if (!entry)
		return fail_memory();
	*entry = binary;
	map_remove(&session->files, map_find(&session->files, &binary->id, sizeof(binary->id)));
	binary->watch = (struct watch){ .contents = CONTENTS_REPLACED };
	return 0;
}

int file_read_again(struct session *session, struct binary *old, struct binary **result)
{
	int fd = fcntl(old->fd, F_DUPFD_CLOEXEC, 0);
	struct binary *binary = NULL;
	int err = fd < 0 ? fail(errno, "cannot read %s again: %m; raise ulimit -n", old->path) :
			   binary_from_fd(fd, old->path, old->root, &binary);

	err = err ?: retire(session, old);
	if (!err)
		return add_file(session, &old->id, binary, result);
	binary_free(binary);
	old->watch.writer = WRITER_UNKNOWN;
	old->watch.changed_at = clock_now();
	return err;
}

static bool is_worth_keeping(const struct binary *binary, u64 horizon)
{
	if (binary->users || binary->unused_since >= horizon)
		return true;
	if (binary->watch.contents == CONTENTS_REPLACED || file_is_deleted(binary))
		return false;
	/* A file that is armed for all stays so, for the next process that maps it. */
	return binary->links.len || (binary->is_armed && binary->watch.contents) ||
	       horizon - binary->unused_since < KEEP_TIME;
}

void files_collect(struct session *session, u64 horizon)
{
	map_for_each(struct binary *, entry, &session->files) {
		if (!is_worth_keeping(*entry, horizon))
			remove_file(session, entry);
	}
}

void files_free(struct session *session)
{
	map_for_each(struct binary *, entry, &session->files)
		remove_file(session, entry);
	map_free(&session->files);
	map_free(&session->sites);
	map_free(&session->user_args);
}
