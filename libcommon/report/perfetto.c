// SPDX-License-Identifier: MIT
/* Writes the --timeline file. */
#include "report/perfetto.h"

#include <unistd.h>

#include "report/output.h"
#include "util/caller.h"
#include "util/map.h"

#define BATCH (256 << 10)
#define THREADS_REMEMBERED 4096
#define NO_SLICE (~0ULL)
#define ENDING "\n]\n"

static struct claim file;
static int write_error;
static off_t length; /* of the file without its ending */
static struct buf pending, name_text;
static struct map named; /* the threads whose names have been written */
static u64 event_count;
static u64 last_id; /* of the slice that may have others nested in it, or NO_SLICE */

int perfetto_open(void)
{
	int err = output.timeline ? claim_open(&file, output.timeline, 0600) : 0;

	if (!file.is_open)
		return err;
	if (lseek(file.fd, 0, SEEK_CUR) < 0)
		return fail(errno, "cannot write %s: %m; give --timeline a plain file",
			    output.timeline);
	return output_register("--timeline", file.fd);
}

int perfetto_begin(void)
{
	if (!file.is_open)
		return 0;
	buf_putc(&pending, '[');
	return claim_reset(&file) ?: perfetto_flush();
}

static void put_microseconds(const char *name, u64 ns)
{
	buf_printf(&pending, ",\"%s\":%llu.%03llu", name, ns / 1000, ns % 1000);
}

static void begin_event(char phase, const struct origin *origin, const struct value *name)
{
	buf_printf(&pending, "%s\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u", event_count++ ? "," : "",
		   phase, origin->pid, origin->tid ?: origin->pid);
	value_put_member(&pending, "name", name);
}

static void put_name(const char *what, const struct origin *origin)
{
	const struct value name = value_named(
		"name", value_bytes(origin->comm, strnlen(origin->comm, COMM_SIZE), false));
	const struct value kind = value_text(what);

	begin_event('M', origin, &kind);
	value_put_member(&pending, "args", &value_dict(&name, 1));
	buf_putc(&pending, '}');
}

static void name_thread(const struct origin *origin)
{
	const u32 key[] = { origin->pid, origin->tid };

	if (map_find(&named, key, sizeof(key)))
		return;
	if (named.len == THREADS_REMEMBERED)
		map_remove(&named, map_oldest(&named));
	map_add(&named, key, sizeof(key), 0);
	if (origin->tid == origin->pid)
		put_name("process_name", origin);
	put_name("thread_name", origin);
}

/* Writes a complete event ('X'), or one half of an asynchronous pair ('b', 'e') named by @id. */
static void put_event(char phase, const struct operation *operation, const struct value *name,
		      const struct value *details, u64 id)
{
	begin_event(phase, &operation->origin, name);
	buf_printf(&pending, ",\"cat\":\"%s\"", operation->type->category);
	put_microseconds("ts", phase == 'e' ? operation->end : operation->start);
	if (phase == 'X')
		put_microseconds("dur", operation->end - operation->start);
	else
		buf_printf(&pending, ",\"id2\":{\"local\":\"0x%llx\"}", id);
	if (phase != 'e')
		value_put_member(&pending, "args", details);
	buf_putc(&pending, '}');
}

static void put_slice(const struct operation *operation, const struct value name[2],
		      struct value details)
{
	struct value joined;

	name_text.len = 0;
	value_put_text(&name_text, &name[0]);
	buf_puts(&name_text, name[1].kind == VALUE_ABSENT ? "" : " ");
	value_put_text(&name_text, &name[1]);
	joined = value_text(buf_str(&name_text));
	put_event(operation->overlaps ? 'b' : 'X', operation, &joined, &details, last_id);
	if (operation->overlaps)
		put_event('e', operation, &joined, &details, last_id);
	if (pending.len > BATCH)
		perfetto_flush();
}

void perfetto_add(const struct operation *operation, const struct value name[2],
		  struct value details)
{
	struct value elapsed = operation_elapsed(operation, operation->end);

	last_id = NO_SLICE;
	if (!file.is_open || write_error || elapsed.kind != VALUE_DURATION ||
	    (output.slower != SLOWER_UNSET && elapsed.number < output.slower))
		return;
	last_id = event_count;
	name_thread(&operation->origin);
	put_slice(operation, name, details);
}

void perfetto_nest(const struct operation *operation, u64 start, u64 end,
		   const struct value name[2], struct value details)
{
	struct operation inner = *operation;

	inner.start = start;
	inner.end = end;
	if (last_id != NO_SLICE)
		put_slice(&inner, name, details);
}

static bool write_at(const char *data, size_t len, off_t at)
{
	for (ssize_t done; len; data += done, len -= done, at += done) {
		done = pwrite(file.fd, data, len, at);
		if (done < 0)
			return false;
	}
	return true;
}

/* Overwrites the file's closing bracket with the new events and another bracket. */
static void write_pending(void)
{
	size_t len = pending.len;

	buf_puts(&pending, ENDING);
	errno = ENOMEM;
	if (!pending.failed && write_at(pending.data, pending.len, length)) {
		length += (off_t)len;
	} else {
		write_error = errno;
		if (length && write_at(ENDING, strlen(ENDING), length) &&
		    ftruncate(file.fd, length + (off_t)strlen(ENDING)))
			log_warn("%s is left with a broken end", output.timeline);
	}
	pending.len = 0;
}

int perfetto_flush(void)
{
	if (pending.len && !write_error)
		write_pending();
	if (!write_error)
		return 0;
	return fail(write_error, "cannot write %s: %s; make room, or use --slower", output.timeline,
		    strerror(write_error));
}

void perfetto_close(void)
{
	claim_close(&file);
	buf_free(&pending);
	map_free(&named);
}
