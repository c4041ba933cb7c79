// SPDX-License-Identifier: MIT
/* Gives the unwinder every runtime's frame reader, and keeps stacks until their events come. */
#include "runtime/stacks.h"

#include "report/output.h"
#include "runtime/runtime.h"
#include "stack/describe.h"
#include "stack/unwind.h"

#define STACKS_KEPT_MAX 4096 /* past this, the oldest stack is dropped */

struct saved_stack {
	u64 time;
	enum stack_end end;
	size_t depth;
	const struct frame *frames[];
};

struct stacks {
	struct map kept; /* struct saved_stack, by thread and 0, or by process and time */
	bool keeps_each;
	struct stack_description description;
};

void stacks_unwind(struct session *session, size_t depth, struct stack_sink sink)
{
	const struct frame_reader *readers[RUNTIME_COUNT + 1] = {}, **next = readers;

	_Static_assert(RUNTIME_COUNT <= FRAME_READERS_MAX, "raise FRAME_READERS_MAX");
	array_for_each(runtime, runtimes) {
		if (runtime->frames)
			*next++ = runtime->frames;
	}
	unwinder_add(session, readers, depth, sink);
}

static void keep(void *context, const struct origin *origin, const struct stack *stack)
{
	struct stacks *stacks = context;
	const u64 key[] = { stacks->keeps_each ? origin->pid : origin->tid,
			    stacks->keeps_each ? origin->time : 0 };
	struct map *kept = &stacks->kept;
	struct saved_stack *last = map_find(kept, key, sizeof(key));
	size_t size = stack->depth * sizeof(void *);

	if (last || kept->len == STACKS_KEPT_MAX)
		map_remove(kept, last ?: map_oldest(kept));
	last = map_add(kept, key, sizeof(key), sizeof(*last) + size);
	if (!last)
		return;
	*last = (struct saved_stack){ origin->time, stack->end, stack->depth };
	memcpy(last->frames, stack->frames, size);
}

static void free_stacks(void *context)
{
	struct stacks *stacks = context;

	map_free(&stacks->kept);
	buf_free(&stacks->description.text);
}

struct stacks *stacks_new(struct session *session, bool keeps_each, struct stack_sink *sink)
{
	static const struct consumer_type type = { .free = free_stacks };
	struct stacks *stacks = consumer_new(session, &type, sizeof(*stacks));

	if (stacks)
		stacks->keeps_each = keeps_each;
	*sink = (struct stack_sink){ keep, stacks };
	return stacks;
}

struct stacks *stacks_keep(struct session *session)
{
	struct stack_sink sink;
	struct stacks *stacks = stacks_new(session, false, &sink);

	stacks_unwind(session, STACK_DEPTH_DEFAULT, sink);
	return stacks;
}

static struct saved_stack *find_kept(const struct stacks *stacks, u32 id, u64 time)
{
	const u64 key[] = { id, time };

	return stacks ? map_find(&stacks->kept, key, sizeof(key)) : NULL;
}

static struct value value_stack(struct stacks *stacks, const struct saved_stack *kept)
{
	if (!kept)
		return (struct value){ .kind = stacks ? VALUE_UNKNOWN : VALUE_ABSENT };
	return stack_describe(&stacks->description,
			      &(struct stack){ kept->end, kept->depth, kept->depth,
					       (const struct frame **)kept->frames },
			      output.json);
}

struct value stacks_find(struct stacks *stacks, u32 tid, u64 since)
{
	const struct saved_stack *last = find_kept(stacks, tid, 0);

	return value_stack(stacks, last && last->time >= since ? last : NULL);
}

struct value stacks_find_at(struct stacks *stacks, u32 pid, u64 time)
{
	return value_stack(stacks, find_kept(stacks, pid, time));
}

void stacks_touch(struct stacks *stacks, u32 pid, u64 time)
{
	struct saved_stack *kept = find_kept(stacks, pid, time);

	if (kept)
		map_touch(&stacks->kept, kept);
}
