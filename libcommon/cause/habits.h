/* SPDX-License-Identifier: MIT */
/* What the language in a thread's stacks says about how that thread takes turns at its work. */
#pragma once

#include "cause/history.h"
#include "stack/stack.h"

struct habits {
	bool has_global_lock;
	bool is_loop; /* its scripts always run on an event loop */
	bool defers;  /* its loop reads from every socket that is ready before it handles any */
};

const struct habits *habits_of(enum frame_kind language);

/* Gives a worker the habits of the first script that it is seen to run. */
void habits_note_stack(struct worker *worker, const struct stack *stack);

/* For the stack of a waiting thread, which may show that it is of a loop's pool. */
void habits_note_wait(struct history *history, struct worker *worker, const struct stack *stack);
