// SPDX-License-Identifier: MIT
/* Gives the unwinder every runtime's frame reader, and keeps stacks until their events come. */
#include "runtime/stacks.h"

#include "runtime/runtime.h"
#include "stack/unwind.h"

#define THREADS_MAX 4096 /* past this, the oldest stack is dropped */

struct last_stack {
	u64 time;
	enum stack_end end;
	size_t depth;
	const struct frame *frames[];
};

struct stacks {
	struct map by_thread; /* struct last_stack */
	struct value names[STACK_FRAMES_MAX];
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
	struct map *kept = &((struct stacks *)context)->by_thread;
	struct last_stack *last = map_find(kept, &origin->tid, sizeof(origin->tid));
	size_t size = stack->depth * sizeof(void *);

	if (last || kept->len == THREADS_MAX)
		map_remove(kept, last ?: map_oldest(kept));
	last = map_add(kept, &origin->tid, sizeof(origin->tid), sizeof(*last) + size);
	if (!last)
		return;
	*last = (struct last_stack){ origin->time, stack->end, stack->depth };
	memcpy(last->frames, stack->frames, size);
}

static void free_stacks(void *context)
{
	map_free(&((struct stacks *)context)->by_thread);
}

struct stacks *stacks_keep(struct session *session)
{
	static const struct consumer_type type = { .free = free_stacks };
	struct stacks *stacks = consumer_new(session, &type, sizeof(*stacks));

	stacks_unwind(session, STACK_DEPTH_DEFAULT, (struct stack_sink){ keep, stacks });
	return stacks;
}

struct value stacks_find(struct stacks *stacks, u32 tid, u64 since)
{
	const struct last_stack *last;
	struct value list;

	if (!stacks)
		return (struct value){ .kind = VALUE_ABSENT };
	last = map_find(&stacks->by_thread, &tid, sizeof(tid));
	if (!last || last->time < since)
		return value_unknown();
	for (size_t i = 0; i < last->depth; i++)
		stacks->names[i] = value_text(last->frames[i]->name);
	list = value_list(stacks->names, last->depth);
	list.cut = last->end != STACK_WHOLE;
	return list;
}
