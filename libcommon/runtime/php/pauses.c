// SPDX-License-Identifier: MIT
/*
 * The pauses of PHP's cycle collector.
 *
 * The collector is one function, with no probe. It is also called when there is nothing to
 * collect, so a third hook sits on the instruction that counts a run for gc_status().
 */
#include "probe/code.h"
#include "runtime/hooks.h"

#define STATUS_FIELDS_MAX 32
#define INSTRUCTIONS_SEARCHED 256

enum hook_role {
	ENTRY,
	RUN,
	RETURN
};
enum variant {
	SEES_RUNS,
	TAKES_EVERY_CALL
};

static const struct hook call[] = {
	{ ENTRY, NULL, "zend_gc_collect_cycles", .takes_stack = true },
	{ RETURN, NULL, "zend_gc_collect_cycles", .at_return = true },
};

static const struct hook run = { RUN, NULL, "the collector's count of runs" };
static const char cycles[] = "cycles";

/* Finds the instruction that counts a run: the first write to a field that gc_status() reads. */
static u64 find_run(struct code *code, u64 status, u64 collect)
{
	struct instruction instruction = { .next = status };
	u64 fields[STATUS_FIELDS_MAX];
	size_t count = 0;

	for (int i = 0; i < INSTRUCTIONS_SEARCHED && count < ARRAY_SIZE(fields) &&
			code_decode(code, instruction.next, &instruction) &&
			instruction.kind != INSTRUCTION_RETURN;
	     i++) {
		if (instruction.slot)
			fields[count++] = instruction.slot;
	}
	instruction.next = collect;
	for (int i = 0;
	     i < INSTRUCTIONS_SEARCHED && code_decode(code, instruction.next, &instruction); i++) {
		bool writes = starts_with(instruction.operands, "dword ptr") &&
			      !streq(instruction.mnemonic, "cmp") &&
			      !streq(instruction.mnemonic, "test");

		for (size_t field = 0; writes && field < count; field++) {
			if (fields[field] == instruction.slot)
				return instruction.address;
		}
	}
	return 0;
}

static int pick(struct finder *finder)
{
	struct wanted_function functions[] = { { call[0].name }, { "zend_gc_get_status" } };
	struct code *code;
	u64 address;
	int result;

	functions_find(finder->binary, functions, ARRAY_SIZE(functions));
	if (!functions[0].address)
		return 0;
	result = code_open(finder->binary, &code);
	if (result)
		return result;
	address = find_run(code, functions[1].address, functions[0].address);
	code_close(code);
	if (!address) {
		finder->variant = TAKES_EVERY_CALL;
		log_warn_once(
			"in this build of PHP, a call of the collector with nothing to collect counts as a pause too");
	}
	result = address ? hook_add_at(finder, &run, address) : 0;
	return result ?: hooks_add(finder, call, ARRAY_SIZE(call));
}

static void on_hit(struct collector *collector, const struct hook_hit *hit)
{
	if (hit->role == ENTRY && call_begins(collector, hit))
		pause_begin(collector, hit, hit->variant == TAKES_EVERY_CALL ? cycles : NULL);
	else if (hit->role == RUN)
		collector->pause.kind = cycles;
	else if (hit->role == RETURN && call_ends(collector, hit) && collector->pause.kind)
		pause_end(collector, hit);
	else if (hit->role == RETURN && call_ends(collector, hit))
		pause_cancel(collector);
}

const struct pause_reader php_pauses = {
	.misses = "the freeing of values by their reference counts",
	.stops_one_thread = true,
	.pick = pick,
	.on_hit = on_hit,
};
