// SPDX-License-Identifier: MIT
/*
 * A hypervisor intercepts each single step, which makes its cost differ several-fold between
 * machines. So the tool steps through a few instructions of its own. The signal that it gets for
 * each costs about as much as the rest of a probe's hit.
 */
#include "report/step_time.h"

#include <signal.h>

#include "util/clock.h"

#ifdef __x86_64__
#define TRIES 5
#define STEPS 11 /* eight nops, and the three instructions that clear the trap flag */

static void ignore(int number __maybe_unused)
{
}

static u64 time_steps(void)
{
	u64 began_at = clock_read(CLOCK_THREAD_CPUTIME_ID);

	/* The stack pointer is first moved past the red zone. */
	__asm__ volatile("lea -128(%%rsp), %%rsp\n"
			 "pushfq; orq $0x100, (%%rsp); popfq\n"
			 ".rept 8; nop; .endr\n"
			 "pushfq; andq $~0x100, (%%rsp); popfq\n"
			 "lea 128(%%rsp), %%rsp" ::
				 : "cc", "memory");
	return (clock_read(CLOCK_THREAD_CPUTIME_ID) - began_at) / STEPS;
}

static u64 measure(void)
{
	struct sigaction old_action;
	sigset_t trap, old_mask;
	u64 fastest = ~0ULL;

	sigemptyset(&trap);
	sigaddset(&trap, SIGTRAP);
	sigaction(SIGTRAP, &(struct sigaction){ .sa_handler = ignore }, &old_action);
	pthread_sigmask(SIG_UNBLOCK, &trap, &old_mask);
	for (int i = 0; i < TRIES; i++) {
		u64 time = time_steps();

		fastest = min(fastest, time);
	}
	pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
	sigaction(SIGTRAP, &old_action, NULL);
	return fastest;
}
#else
/* Only a debugger can step a thread on arm64. */
static u64 measure(void)
{
	return 3 * NS_PER_US;
}
#endif

u64 step_time(void)
{
	static u64 time;

	time = time ?: measure();
	return time;
}
