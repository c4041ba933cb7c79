// SPDX-License-Identifier: MIT
/*
 * The pauses of Go's collector.
 *
 * Go stops the world twice in a collection, and for other reasons, which are left out. A pause ends
 * where Go's own clock has it end: mark termination as the world is about to be started, and sweep
 * termination once the threads have been woken, which is just before a call of wakep().
 */
#include "probe/code.h"
#include "probe/golang.h"
#include "runtime/hooks.h"

#define FIRST_VERSION_WITH_REASONS 21

enum hook_role {
	STOP,
	SWEEP_ENDS,
	MARK_ENDS,
	START,
	STARTED
};

/* runtime.stwReason */
enum {
	REASON_MARK_TERMINATION = 1,
	REASON_SWEEP_TERMINATION
};

static const char mark_termination[] = "mark-termination",
		  sweep_termination[] = "sweep-termination";

static const struct hook with_reasons[] = {
	{ STOP, NULL, "runtime.stopTheWorldWithSema", { { "reason", 0 } }, .takes_stack = true },
	{ START, NULL, "runtime.startTheWorldWithSema" },
};

/* Before Go 1.21 a stop has no reason, so the functions that run during it give its kind. */
static const struct hook without_reasons[] = {
	{ STOP, NULL, "runtime.stopTheWorldWithSema", .takes_stack = true },
	{ SWEEP_ENDS, NULL, "runtime.finishsweep_m" },
	{ MARK_ENDS, NULL, "runtime.gcMarkTermination" },
	{ START, NULL, "runtime.startTheWorldWithSema" },
};

static const struct hook started = { STARTED, NULL,
				     "runtime.startTheWorldWithSema's call of wakep" };

/* Hooks the call of wakep(). If a compiler has inlined that, hooks the return instead. */
static int pick_started(const struct finder *finder)
{
	static const struct hook returned = { STARTED, NULL, "runtime.startTheWorldWithSema",
					      .at_return = true };
	struct wanted_function functions[] = { { returned.name }, { "runtime.wakep" } };
	struct instruction instruction;
	struct code *code;
	u64 call = 0;
	int err = code_open(finder->binary, &code);

	if (err)
		return err;
	functions_find(finder->binary, functions, ARRAY_SIZE(functions));
	instruction.next = functions[0].address;
	while (instruction.next - functions[0].address < functions[0].size &&
	       code_decode(code, instruction.next, &instruction)) {
		if (instruction.target && instruction.target == functions[1].address)
			call = instruction.address;
	}
	code_close(code);
	return call ? hook_add_at(finder, &started, call) ?: 1 : hooks_add(finder, &returned, 1);
}

static int pick(struct finder *finder)
{
	int result;

	if (!is_go(finder->binary))
		return 0;
	if (go_version(finder->binary) >= FIRST_VERSION_WITH_REASONS)
		result = hooks_add(finder, with_reasons, ARRAY_SIZE(with_reasons));
	else
		result = hooks_add(finder, without_reasons, ARRAY_SIZE(without_reasons));
	if (!result)
		finder->obstacle =
			"is Go with no symbols and a function table that cannot be read; build it with Go 1.18 or later, or without -s";
	return result > 0 ? pick_started(finder) : result;
}

static const char *kind_of(u8 reason)
{
	if (reason == REASON_MARK_TERMINATION)
		return mark_termination;
	return reason == REASON_SWEEP_TERMINATION ? sweep_termination : NULL;
}

static void on_hit(struct collector *collector, const struct hook_hit *hit)
{
	if (hit->role == STOP) /* a missing reason reads as 0 */
		pause_begin(collector, hit, kind_of(hit->args[0].number));
	else if (hit->role == SWEEP_ENDS || hit->role == MARK_ENDS)
		collector->pause.kind =
			hit->role == MARK_ENDS ? mark_termination : sweep_termination;
	else if (!in_pause(collector) || !collector->pause.kind)
		pause_cancel(collector);
	else if (collector->pause.kind ==
		 (hit->role == START ? mark_termination : sweep_termination))
		pause_end(collector, hit);
}

const struct pause_reader go_pauses = {
	.misses = "the time that goroutines spend assisting the concurrent collector",
	.per_process = true,
	.convention = CALL_GO,
	.pick = pick,
	.on_hit = on_hit,
};
