// SPDX-License-Identifier: MIT
/* The session's table of files. Its values are pointers, since a binary may be opened elsewhere. */
#include "trace/files.h"

#include <sys/stat.h>

#include "process/selection.h"
#include "trace/links.h"
#include "util/clock.h"

static void remove_file(struct session *session, struct binary **entry)
{
	struct binary *binary = *entry;

	links_close(session, &binary->links, true);
	vec_for_each(site, &binary->sites)
		site_free(*site);
	binary_free(binary);
	map_remove(&session->files, entry);
}

static int let_producers_pick(struct session *session, struct binary *binary)
{
	struct stat status;
	int err = usdt_load(binary);

	if (!fstat(binary->fd, &status))
		binary->modified = status.st_mtim;
	vec_for_each(producer, &session->producers) {
		if (!err && (*producer)->type->pick)
			err = (*producer)->type->pick((*producer)->context, binary);
	}
	binary_forget(binary);
	if (binary->shadowed)
		log_warn(
			"the layout of %s lets its probes be armed only after a process has loaded it, so first hits may be missed; link it with -z separate-loadable-segments",
			binary->path);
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

bool file_check(struct binary *binary)
{
	struct stat status;

	if (!binary->sites.len || binary->is_overwritten || fstat(binary->fd, &status))
		return false;
	if (binary->is_named && !status.st_nlink)
		log_warn_once(
			"%s was deleted or replaced, and -b still means the old file; start again for the new one",
			binary->path);
	binary->is_overwritten = status.st_mtim.tv_sec != binary->modified.tv_sec ||
				 status.st_mtim.tv_nsec != binary->modified.tv_nsec;
	return binary->is_overwritten;
}

void files_collect(struct session *session, u64 horizon)
{
	map_for_each(struct binary *, entry, &session->files) {
		const struct binary *binary = *entry;

		/* A file that is armed for all stays so, for the next process that maps it. */
		if (!binary->users && binary->unused_since < horizon &&
		    (!binary->links.len || file_is_deleted(binary)))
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
