// SPDX-License-Identifier: MIT
/*
 * The pauses of Ruby's collector.
 *
 * Ruby's probes miss incremental marking, which can be a third of its pauses, and the functions
 * around a pause are inlined. But since 3.1 it reads the process's CPU clock on entering the
 * collector and on leaving, for GC.total_time. The first reading goes to the heap and the second to
 * the stack, which tells them apart even after attaching in mid-pause. The probes then only say
 * what kind of pause it was, and stand in where the clock is not read.
 *
 * From 3.3 it reads the clock around marking and around sweeping, inside the marking's probe. A
 * build without probes tells the kinds by the collector's functions, if it has symbols.
 */
#include <time.h>

#include "probe/imports.h"
#include "report/totals.h"
#include "runtime/hooks.h"

#define FRAME_MAX 4096

enum hook_role {
	CLOCK,
	MARK_BEGIN,
	MARK_END,
	SWEEP_BEGIN,
	SWEEP_END,
	START_CALL,
};
enum variant {
	WITH_CLOCK,
	WITH_SPLIT_CLOCK, /* from 3.3 */
	PROBES_ONLY,
	CLOCK_ONLY
};

/* In collector->state. */
enum state_flag {
	IS_SWEEPING = 1 << 0, /* a sweep has begun since the last marking did */
	IS_MARKING = 1 << 1,
	IS_TIMED = 1 << 2,     /* the open pause began at the clock */
	MISSED_CLOCK = 1 << 3, /* the last collection began without it */
	GAVE_UP_ON_CLOCK = 1 << 4,
	IS_STARTING = 1 << 5, /* the clock's next reading begins a collection */
};

static const struct hook probes[] = {
	{ MARK_BEGIN, "ruby", "gc__mark__begin" },
	{ MARK_END, "ruby", "gc__mark__end" },
	{ SWEEP_BEGIN, "ruby", "gc__sweep__begin" },
	{ SWEEP_END, "ruby", "gc__sweep__end" },
};

/* The compiler may give a function a suffix. */
static const struct hook functions[][3] = {
	{ { START_CALL, NULL, "gc_start" },
	  { SWEEP_BEGIN, NULL, "gc_sweep" },
	  { SWEEP_BEGIN, NULL, "gc_sweep_step" } },
	{ { START_CALL, NULL, "gc_start.*" },
	  { SWEEP_BEGIN, NULL, "gc_sweep" },
	  { SWEEP_BEGIN, NULL, "gc_sweep_step" } },
};

static const struct hook clock_call = {
	CLOCK, NULL, "the collector's clock", { { "clock", 0 }, { "into", 1 } }, .takes_stack = true
};

static const char mark[] = "mark", incremental[] = "incremental-mark", sweep[] = "sweep";

static void warn_of_probes_only(void)
{
	log_warn_once(
		"this Ruby does not time its collector (it is before 3.1, or has GC.measure_total_time off), so incremental marking is missed");
}

static int pick(struct finder *finder)
{
	addresses_t calls = {};
	int result;

	if (!has_function(finder, "rb_gc_count"))
		return 0;
	result = import_calls_find(finder->binary, "clock_gettime", CLOCK_PROCESS_CPUTIME_ID,
				   &calls);
	/* Before 3.1, which added this function, only the profiler read that clock. */
	if (!has_function(finder, "rb_io_buffer_new"))
		calls.len = 0;
	finder->variant = calls.len ? WITH_CLOCK : PROBES_ONLY;
	/* 3.3 added this one. */
	if (calls.len && has_function(finder, "rb_data_define"))
		finder->variant = WITH_SPLIT_CLOCK;
	result = result ?: hooks_add(finder, probes, ARRAY_SIZE(probes));
	array_for_each(set, functions) {
		if (!result && calls.len)
			result = hooks_add(finder, *set, ARRAY_SIZE(*set));
	}
	if (!result)
		finder->variant = CLOCK_ONLY;
	vec_for_each(call, &calls)
		result = result < 0 ? result : hook_add_at(finder, &clock_call, *call) ?: 1;
	vec_free(&calls);
	if (!result)
		finder->obstacle =
			"is Ruby without probes from before 3.1; use a newer one, or a build configured --enable-dtrace, as Debian's is";
	else if (finder->variant == PROBES_ONLY)
		warn_of_probes_only();
	return result;
}

static void on_clock(struct collector *collector, const struct hook_hit *hit)
{
	bool is_leaving = hit->args[1].number - hit->stack_pointer < FRAME_MAX;

	if ((u32)hit->args[0].number != CLOCK_PROCESS_CPUTIME_ID)
		return;
	if (!is_leaving) {
		const char *kind = collector->state & IS_MARKING ? incremental : NULL;

		if (collector->state & IS_STARTING) {
			kind = mark;
			collector->state = IS_MARKING;
		}
		collector->state = (collector->state & (IS_SWEEPING | IS_MARKING)) | IS_TIMED;
		pause_begin(collector, hit, kind);
	} else if (collector->state & IS_TIMED) {
		collector->state &= ~IS_TIMED;
		if (!collector->pause.kind && hit->variant != CLOCK_ONLY)
			collector->pause.kind =
				collector->state & IS_SWEEPING ? sweep : incremental;
		pause_end(collector, hit);
	}
}

/* Falls back to the probes at the second collection without the clock. The first may predate us. */
static bool uses_probes_only(struct collector *collector, const struct hook_hit *hit)
{
	if (hit->role == MARK_BEGIN && (collector->state & MISSED_CLOCK)) {
		collector->state |= GAVE_UP_ON_CLOCK;
		warn_of_probes_only();
	}
	if (hit->role == MARK_BEGIN)
		collector->state |= MISSED_CLOCK;
	return hit->variant == PROBES_ONLY || (collector->state & GAVE_UP_ON_CLOCK);
}

static void on_probe(struct collector *collector, const struct hook_hit *hit)
{
	bool is_mark = hit->role == MARK_BEGIN;

	if (is_mark || hit->role == SWEEP_BEGIN)
		collector->state = (collector->state & ~(IS_SWEEPING | IS_MARKING)) |
				   (is_mark ? IS_MARKING : IS_SWEEPING);
	if (collector->state & IS_TIMED) {
		if (is_mark)
			collector->pause.kind = mark;
		else if (hit->role == SWEEP_BEGIN && hit->variant == WITH_SPLIT_CLOCK)
			collector->pause.kind = sweep;
	} else if (!uses_probes_only(collector, hit)) {
		if (is_mark && hit->variant == WITH_SPLIT_CLOCK)
			collector->state |= IS_STARTING;
		else
			totals.unpaired += is_mark;
	} else if (hit->role >= SWEEP_BEGIN && in_pause(collector) &&
		   collector->pause.kind == mark) {
		return; /* the first sweeping is inside the marking's probes */
	} else if (hit->role == MARK_END || hit->role == SWEEP_END) {
		pause_end(collector, hit);
	} else {
		pause_begin(collector, hit, is_mark ? mark : sweep);
	}
}

static void on_hit(struct collector *collector, const struct hook_hit *hit)
{
	/* gc_start() returns at once while the collector is disabled, so it proves nothing yet. */
	if (hit->role == START_CALL)
		collector->state |= IS_STARTING;
	else
		(hit->role == CLOCK ? on_clock : on_probe)(collector, hit);
}

const struct pause_reader ruby_pauses = {
	.per_process = true,
	.pick = pick,
	.on_hit = on_hit,
};
