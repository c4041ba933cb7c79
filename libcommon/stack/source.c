// SPDX-License-Identifier: MIT
/* Stacks are unwound as they arrive, while the files and the heap are still as they were. */
#include "report/row.h"
#include "stack/kernel.h"
#include "stack/unwind.h"

#define FRAMES_ROOM (SAMPLE_KERNEL_DEPTH + STACK_DEPTH_MAX + 1)
#define KEPT_MAX 4096 /* threads; the one that has sent none for longest goes first */

struct kept {
	u64 time;
	enum stack_end end;
	size_t depth;
	const struct frame *frames[];
};

struct stack_settings stack_settings = { .depth = STACK_DEPTH_DEFAULT };

static struct map kept_stacks; /* by thread */

static void keep(const struct origin *origin, const struct stack *stack)
{
	struct kept *kept = map_find(&kept_stacks, &origin->tid, sizeof(origin->tid));
	size_t size = stack->depth * sizeof(void *);

	if (kept || kept_stacks.len == KEPT_MAX)
		map_remove(&kept_stacks, kept ?: map_oldest(&kept_stacks));
	kept = map_add(&kept_stacks, &origin->tid, sizeof(origin->tid), sizeof(*kept) + size);
	if (!kept)
		return;
	*kept = (struct kept){ origin->time, stack->end, stack->depth };
	memcpy(kept->frames, stack->frames, size);
}

static void on_record(const struct record *record, size_t size __maybe_unused,
		      const struct site *site __maybe_unused)
{
	static const struct frame *frames[FRAMES_ROOM];
	struct stack stack = { .frames = frames };
	pid_t pid = (pid_t)record->origin.pid;

	/* Its fork may still be waiting in the other ring. */
	if (!space_find(pid))
		space_update(pid, 0);
	unwind((const struct sample *)record, space_find(pid), stack_settings.depth, &stack);
	(stack_settings.on_stack ?: keep)(&record->origin, &stack);
}

void stack_attach(u32 tid, u64 since)
{
	static struct value names[FRAMES_ROOM];
	const struct kept *kept = map_find(&kept_stacks, &tid, sizeof(tid));
	struct value stack = value_unknown();

	if (!stack_settings.is_wanted)
		return;
	if (kept && kept->time >= since) {
		for (size_t i = 0; i < kept->depth; i++)
			names[i] = value_text(kept->frames[i]->name);
		stack = value_list(names, kept->depth);
		stack.cut = kept->end != STACK_WHOLE;
	}
	row_attach_stack(stack);
}

static bool takes_stacks(void)
{
	return stack_settings.is_wanted;
}

static void on_maps(pid_t pid, pid_t parent)
{
	if (stack_settings.is_wanted)
		space_update(pid, parent);
}

static void stop(void)
{
	space_forget(0);
	map_free(&kept_stacks);
	kernel_names_free();
	frames_free();
}

struct source stack_source = {
	.name = "stacks",
	.takes_stacks = takes_stacks,
	.record = on_record,
	.maps = on_maps,
	.forget = space_forget,
	.stop = stop,
	.is_internal = true,
};
