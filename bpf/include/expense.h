/* SPDX-License-Identifier: MIT */
/* What tracing adds to the target's CPU time; see report/cost.h. */
#pragma once

enum expense {
	EXPENSE_TRAP,	      /* at an instruction that the kernel emulates */
	EXPENSE_STEPPED_TRAP, /* at one that it single-steps, which takes a second trap */
	EXPENSE_SOCKET_OPERATION,
	EXPENSE_CONTEXT_SWITCH,
	EXPENSE_STACK_COPY,   /* at an event */
	EXPENSE_TIMER_SAMPLE, /* the same, and an interrupt */
	EXPENSE_DIRECT_SPAN,  /* counted in user space */
	EXPENSE_COUNT,
};
