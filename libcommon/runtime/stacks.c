// SPDX-License-Identifier: MIT
/* Gives the unwinder every runtime's frame reader, and keeps stacks until their events come. */
#include "runtime/stacks.h"

#include "report/output.h"
#include "runtime/runtime.h"
#include "stack/unwind.h"

#define STACKS_KEPT_MAX 4096 /* past this, the oldest stack is dropped */

struct kept_stack {
	u64 time;
	enum stack_end end;
	size_t depth;
	const struct frame *frames[];
};

struct stacks {
	struct map kept; /* struct kept_stack, by thread and 0, or by process and time */
	bool keeps_each;

	/* What the result of stacks_find() points to. */
	struct buf text;
	struct value names[STACK_FRAMES_MAX], locations[STACK_FRAMES_MAX];
	struct value location_members[STACK_FRAMES_MAX][2];
	struct value members[2];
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
	struct kept_stack *last = map_find(kept, key, sizeof(key));
	size_t size = stack->depth * sizeof(void *);

	if (last || kept->len == STACKS_KEPT_MAX)
		map_remove(kept, last ?: map_oldest(kept));
	last = map_add(kept, key, sizeof(key), sizeof(*last) + size);
	if (!last)
		return;
	*last = (struct kept_stack){ origin->time, stack->end, stack->depth };
	memcpy(last->frames, stack->frames, size);
}

static void free_stacks(void *context)
{
	struct stacks *stacks = context;

	map_free(&stacks->kept);
	buf_free(&stacks->text);
}

struct stacks *stacks_keep(struct session *session)
{
	static const struct consumer_type type = { .free = free_stacks };
	struct stacks *stacks = consumer_new(session, &type, sizeof(*stacks));

	stacks_unwind(session, STACK_DEPTH_DEFAULT, (struct stack_sink){ keep, stacks });
	return stacks;
}

struct stacks *stacks_keep_each(struct session *session)
{
	struct stacks *stacks = stacks_keep(session);

	if (stacks)
		stacks->keeps_each = true;
	return stacks;
}

static struct value as_text(struct stacks *stacks, const struct kept_stack *last)
{
	const char *at;

	stacks->text.len = 0;
	for (size_t i = 0; i < last->depth; i++) {
		frame_describe(&stacks->text, last->frames[i]);
		buf_putc(&stacks->text, '\0');
	}
	if (stacks->text.failed)
		return value_unknown();
	at = stacks->text.data;
	for (size_t i = 0; i < last->depth; at += stacks->names[i++].len + 1)
		stacks->names[i] = value_text(at);
	return value_list(stacks->names, last->depth);
}

static struct value as_json(struct stacks *stacks, const struct kept_stack *last)
{
	for (size_t i = 0; i < last->depth; i++) {
		const struct frame *frame = last->frames[i];
		struct value *members = stacks->location_members[i];

		members[0] = value_named("file", value_text(frame->file));
		members[1] = value_named("line",
					 frame->line ? value_uint(frame->line) : value_unknown());
		stacks->names[i] = value_text(frame->name);
		stacks->locations[i] = *frame->file ? value_dict(members, 2) : value_unknown();
	}
	stacks->members[0] = value_named("stack", value_list(stacks->names, last->depth));
	stacks->members[1] =
		value_named("stack_locations", value_list(stacks->locations, last->depth));
	return value_dict(stacks->members, 2);
}

static struct kept_stack *find_kept(const struct stacks *stacks, u32 id, u64 time)
{
	const u64 key[] = { id, time };

	return stacks ? map_find(&stacks->kept, key, sizeof(key)) : NULL;
}

static struct value value_stack(struct stacks *stacks, const struct kept_stack *kept)
{
	struct value stack;

	if (!kept)
		return (struct value){ .kind = stacks ? VALUE_UNKNOWN : VALUE_ABSENT };
	stack = output.json ? as_json(stacks, kept) : as_text(stacks, kept);
	stack.cut = kept->end != STACK_WHOLE;
	return stack;
}

struct value stacks_find(struct stacks *stacks, u32 tid, u64 since)
{
	const struct kept_stack *last = find_kept(stacks, tid, 0);

	return value_stack(stacks, last && last->time >= since ? last : NULL);
}

struct value stacks_find_at(struct stacks *stacks, u32 pid, u64 time)
{
	return value_stack(stacks, find_kept(stacks, pid, time));
}

void stacks_touch(struct stacks *stacks, u32 pid, u64 time)
{
	struct kept_stack *kept = find_kept(stacks, pid, time);

	if (kept)
		map_touch(&stacks->kept, kept);
}
