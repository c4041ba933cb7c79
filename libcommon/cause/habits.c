// SPDX-License-Identifier: MIT
/* A language that is not listed has plain threads. */
#include "cause/habits.h"

static const struct habits habits[FRAME_MARK + 1] = {
	[FRAME_JAVASCRIPT] = { .is_loop = true },
	[FRAME_PYTHON] = { .has_global_lock = true, .defers = true },
	[FRAME_RUBY] = { .has_global_lock = true },
};

const struct habits *habits_of(enum frame_kind language)
{
	return &habits[language];
}

void habits_note_stack(struct worker *worker, const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth && !worker->runs_script; i++) {
		enum frame_kind kind = stack->frames[i]->kind;

		worker->runs_script = frame_kind_is_script(kind);
		worker->defers = habits[kind].defers;
		worker->is_loop |= habits[kind].is_loop;
	}
}

/* Waking the loop also shows one of libuv's threads, but a busy loop may not need waking. */
void habits_note_wait(struct history *history, struct worker *worker, const struct stack *stack)
{
	struct worker *loop;

	for (size_t i = 1; i < stack->depth && !worker->wakes_loop; i++) {
		if (!streq(stack->frames[i]->function, "worker") ||
		    !streq(stack->frames[i - 1]->function, "uv_cond_wait"))
			continue;
		loop = history_touch(history, thread_id(worker->id.pid, worker->id.pid));
		if (loop)
			worker->wakes_loop = loop->has_helpers = true;
	}
}
