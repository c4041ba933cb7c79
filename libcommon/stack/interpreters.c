// SPDX-License-Identifier: MIT
/*
 * Asks the frame readers about each process whenever its memory map changes, and until they know.
 */
#include "stack/interpreters.h"

struct interpreters {
	struct session *session;
	const struct frame_reader *readers[FRAME_READERS_MAX];
	struct map unready; /* the PIDs to ask about again */
};

struct binary *runtime_file(const struct process *process, const struct frame_reader *reader,
			    u64 *bias)
{
	vec_for_each(region, &process->regions) {
		struct binary *binary = region->binary;

		if (!binary || !reader->is_in(binary))
			continue;
		/* A mapping begins at a page, which may be before its segment does. */
		vec_for_each(segment, &binary->segments) {
			if ((segment->p_flags & PF_X) &&
			    segment->p_offset + segment->p_filesz > region->offset) {
				*bias = region->start - region->offset + segment->p_offset -
					segment->p_vaddr;
				return binary;
			}
		}
	}
	return NULL;
}

static void forget(void *context, struct process *process)
{
	struct interpreters *interpreters = context;

	session_set_interpreter(interpreters->session, process->pid, NULL);
}

static void describe(void *context, struct process *process)
{
	struct interpreters *interpreters = context;
	struct interpreter interpreter = {};
	int err = -ENOENT;

	array_for_each(reader, interpreters->readers) {
		struct binary *binary;
		u64 bias;

		if (err == -ENOENT && *reader && (*reader)->describe &&
		    (binary = runtime_file(process, *reader, &bias)))
			err = (*reader)->describe(process, binary, bias, &interpreter);
	}
	session_set_interpreter(interpreters->session, process->pid,
				err && err != -EINPROGRESS ? NULL : &interpreter);
	if (err == -EAGAIN || err == -EINPROGRESS)
		map_ensure(&interpreters->unready, &process->pid, sizeof(process->pid), 0);
}

static int tick(void *context, u64 horizon __maybe_unused)
{
	struct interpreters *interpreters = context;
	struct map asked = interpreters->unready;

	interpreters->unready = (struct map){};
	map_for_each(void, entry, &asked) {
		struct process *process = process_find_living(interpreters->session,
							      *(const pid_t *)map_key(entry, NULL));

		if (process)
			describe(interpreters, process);
	}
	map_free(&asked);
	return 0;
}

static void free_interpreters(void *context)
{
	map_free(&((struct interpreters *)context)->unready);
}

void interpreters_add(struct session *session, const struct frame_reader *const *readers)
{
	static const struct consumer_type type = {
		.mapped = describe, .forget = forget, .tick = tick, .free = free_interpreters
	};
	struct interpreters *interpreters = consumer_new(session, &type, sizeof(*interpreters));

	if (!interpreters)
		return;
	interpreters->session = session;
	for (size_t i = 0; i < FRAME_READERS_MAX && readers[i]; i++)
		interpreters->readers[i] = readers[i];
}
