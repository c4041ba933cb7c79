// SPDX-License-Identifier: MIT
/* Puts a wait's reason, and any [idle] mark, at the two ends of its stack. */
#include "waits.h"

#include "util/clock.h"

bool profile_add_wait(struct profile *profile, const struct wait *wait)
{
	static const struct origin idle = { .comm = "[idle]" };
	const struct frame *frames[STACK_FRAMES_MAX + 2];
	struct stack stack = { wait->stack->end, 0, ARRAY_SIZE(frames), frames };

	stack_push(&stack, frame_get(&profile->marks, FRAME_MARK, part_name(wait->part)));
	for (size_t i = 0; i < wait->stack->depth; i++)
		stack_push(&stack, wait->stack->frames[i]);
	if (wait->is_idle)
		stack_push(&stack, frame_get(&profile->marks, FRAME_MARK,
					     strndupa(wait->origin.comm, COMM_SIZE)));
	return profile_add(profile, wait->is_idle ? &idle : &wait->origin, &stack,
			   wait->duration / NS_PER_US);
}
