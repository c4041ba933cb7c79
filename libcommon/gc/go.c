// SPDX-License-Identifier: MIT
/*
 * Go stops the world twice in a collection, and for other reasons, which are left out. A pause ends
 * where Go's own clock has it end: mark termination as the world is about to be started, and sweep
 * termination once the threads have been woken, which is just before a call of wakep().
 */
#include "gc/recipe.h"
#include "probe/code.h"
#include "probe/golang.h"

#define FIRST_WITH_REASONS 21

enum role {
	STOP,
	STOP_WITH_REASON,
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
	{ STOP_WITH_REASON, NULL, "runtime.stopTheWorldWithSema", { { "reason", 0 } } },
	{ START, NULL, "runtime.startTheWorldWithSema" },
};

/* Without a reason, what runs during the stop tells. */
static const struct hook without_reasons[] = {
	{ STOP, NULL, "runtime.stopTheWorldWithSema" },
	{ SWEEP_ENDS, NULL, "runtime.finishsweep_m" },
	{ MARK_ENDS, NULL, "runtime.gcMarkTermination" },
	{ START, NULL, "runtime.startTheWorldWithSema" },
};

static const struct hook started = { STARTED, NULL,
				     "runtime.startTheWorldWithSema's call of wakep" };

/* Without that call, which a compiler might inline, the pause ends when the function returns. */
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
	if (go_version(finder->binary) >= FIRST_WITH_REASONS)
		result = hooks_add(finder, with_reasons, ARRAY_SIZE(with_reasons));
	else
		result = hooks_add(finder, without_reasons, ARRAY_SIZE(without_reasons));
	if (!result)
		cannot_trace(
			finder,
			"is Go with no symbols and a function table that cannot be read; build it with Go 1.18 or later, or without -s");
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
	if (hit->role == STOP || hit->role == STOP_WITH_REASON)
		pause_begin(collector, hit,
			    hit->role == STOP ? NULL : kind_of(hit->args[0].number));
	else if (hit->role == SWEEP_ENDS || hit->role == MARK_ENDS)
		collector->pause.kind =
			hit->role == MARK_ENDS ? mark_termination : sweep_termination;
	else if (!collector->began_at || !collector->pause.kind)
		pause_cancel(collector);
	else if (collector->pause.kind ==
		 (hit->role == START ? mark_termination : sweep_termination))
		pause_end(collector, hit);
}

const struct recipe go_recipe = {
	.runtime = "go",
	.misses = "the time that goroutines spend assisting the concurrent collector",
	.per_process = true,
	.convention = CALL_GO,
	.opening_roles = 1 << STOP | 1 << STOP_WITH_REASON,
	.pick = pick,
	.on_hit = on_hit,
};
