// SPDX-License-Identifier: MIT
/*
 * The pauses of the JVM's collectors.
 *
 * HotSpot stops the program at safepoints, for many reasons; one in which the collector runs is a
 * pause. It includes the wait for threads to stop, which -Xlog:gc leaves out and which under ZGC is
 * most of it. The hooks are HotSpot's probes, or in a build without them, its functions. All are
 * hit on the VM thread, and need no flag.
 */
#include <ctype.h>

#include "runtime/hooks.h"

enum hook_role {
	STOP,
	OPERATION,
	COLLECTION,
	POOL,
	RESUME,
	WORK,
	FIRST_PHASE /* plus an index into phases[] */
};

/* How sure we are of the kind. A later probe replaces it only with a surer one. */
enum certainty {
	UNNAMED,
	BY_OPERATION,
	IS_YOUNG,
	IS_FULL
};

/* collector->state, during a safepoint: an enum certainty, and this flag. */
#define HAS_COLLECTED 0x100

static const struct hook probes[] = {
	{ STOP, "hs_private", "safepoint__begin" },
	{ OPERATION, "hotspot", "vmops__begin", { { "operation", ARG_BY_NAME } } },
	{ COLLECTION, "hotspot", "gc__begin", { { "full", 0 } } },
	{ POOL, "hotspot", "mem__pool__gc__begin", { { "manager", ARG_BY_NAME } } },
};

static const struct hook functions[] = {
	{ STOP, NULL, "_ZN14RuntimeService22record_safepoint_beginE*" },
	{ WORK, NULL, "_ZN12VM_Operation8evaluateEv" },
};

/*
 * The first of these that the file has is used. The other two come after the JVM has written its
 * log, which takes about as long as one of ZGC's pauses; the threads are running by then.
 */
static const struct hook ends[] = {
	{ RESUME, NULL, "_ZN16SafepointTracing3endEv" },
	{ RESUME, "hs_private", "safepoint__end" },
	{ RESUME, NULL, "_ZN14RuntimeService20record_safepoint_endE*" },
};

/* The functions that collect during a safepoint, in any release. The kinds match the probes'. */
static const struct phase {
	const char *symbol;
	enum certainty certainty;
	const char *kind;
} phases[] = {
	{ "_ZN16DefNewGeneration7collectE*", IS_YOUNG },
	{ "_ZN16ParNewGeneration7collectE*", IS_YOUNG },
	{ "_ZN10PSScavenge6invokeE*", IS_YOUNG },
	{ "_ZN15G1CollectedHeap32do_collection_pause_at_safepointEv", IS_YOUNG },
	{ "_ZN15G1CollectedHeap32do_collection_pause_at_safepointEd", IS_YOUNG },
	{ "_ZN12GenMarkSweep19invoke_at_safepointE*", IS_FULL },
	{ "_ZN12SerialFullGC19invoke_at_safepointE*", IS_FULL },
	{ "_ZN11PSMarkSweep16invoke_no_policyEb", IS_FULL },
	{ "_ZN11PSMarkSweep6invokeEb", IS_FULL },
	{ "_ZN17PSParallelCompact16invoke_no_policyEb", IS_FULL },
	{ "_ZN17PSParallelCompact6invokeEb", IS_FULL },
	{ "_ZN15G1FullCollector7collectEv", IS_FULL },
	{ "_ZN19VM_ShenandoahFullGC4doitEv", IS_FULL },
	{ "_ZN16G1ConcurrentMark6remarkEv", BY_OPERATION, "remark" },
	{ "_ZN16G1ConcurrentMark7cleanupEv", BY_OPERATION, "cleanup" },
	{ "_ZN19VM_CMS_Initial_Mark4doitEv", BY_OPERATION, "cms-initial-mark" },
	{ "_ZN19VM_CMS_Final_Remark4doitEv", BY_OPERATION, "cms-final-remark" },
	{ "_ZN17ZMarkStartClosure12do_operationEv", BY_OPERATION, "mark-start" },
	{ "_ZN15ZMarkEndClosure12do_operationEv", BY_OPERATION, "mark-end" },
	{ "_ZN21ZRelocateStartClosure12do_operationEv", BY_OPERATION, "relocate-start" },
	{ "_ZN13VM_ZMarkStart12do_operationEv", BY_OPERATION, "mark-start" },
	{ "_ZN11VM_ZMarkEnd12do_operationEv", BY_OPERATION, "mark-end" },
	{ "_ZN17VM_ZRelocateStart12do_operationEv", BY_OPERATION, "relocate-start" },
	{ "_ZN13VM_XMarkStart12do_operationEv", BY_OPERATION, "mark-start" },
	{ "_ZN11VM_XMarkEnd12do_operationEv", BY_OPERATION, "mark-end" },
	{ "_ZN17VM_XRelocateStart12do_operationEv", BY_OPERATION, "relocate-start" },
	{ "_ZN18VM_ZMarkStartYoung12do_operationEv", BY_OPERATION, "mark-start-young" },
	{ "_ZN24VM_ZMarkStartYoungAndOld12do_operationEv", BY_OPERATION,
	  "mark-start-young-and-old" },
	{ "_ZN16VM_ZMarkEndYoung12do_operationEv", BY_OPERATION, "mark-end-young" },
	{ "_ZN14VM_ZMarkEndOld12do_operationEv", BY_OPERATION, "mark-end-old" },
	{ "_ZN22VM_ZRelocateStartYoung12do_operationEv", BY_OPERATION, "relocate-start-young" },
	{ "_ZN20VM_ZRelocateStartOld12do_operationEv", BY_OPERATION, "relocate-start-old" },
	{ "_ZN21VM_ShenandoahInitMark4doitEv", BY_OPERATION, "init-marking" },
	{ "_ZN31VM_ShenandoahFinalMarkStartEvac4doitEv", BY_OPERATION,
	  "final-mark-and-start-evacuation" },
	{ "_ZN22VM_ShenandoahFinalEvac4doitEv", BY_OPERATION, "final-evacuation" },
	{ "_ZN27VM_ShenandoahInitUpdateRefs4doitEv", BY_OPERATION, "init-update-references" },
	{ "_ZN28VM_ShenandoahFinalUpdateRefs4doitEv", BY_OPERATION, "final-update-references" },
	{ "_ZN23VM_ShenandoahFinalRoots4doitEv", BY_OPERATION, "final-roots" },
	{ "_ZN26VM_ShenandoahDegeneratedGC4doitEv", BY_OPERATION, "degenerated-gc" },
};

/* Serial and Parallel may do a full collection in a young operation. The manager shows which. */
static const struct {
	const char *name;
	enum certainty kind;
} managers[] = {
	{ "Copy", IS_YOUNG },
	{ "PS Scavenge", IS_YOUNG },
	{ "G1 Young Generation", IS_YOUNG },
	{ "MarkSweepCompact", IS_FULL },
	{ "PS MarkSweep", IS_FULL },
	{ "G1 Old Generation", IS_FULL },
};

static int add_functions(const struct finder *finder)
{
	struct wanted_function wanted[ARRAY_SIZE(phases)] = {};
	int result;

	for (size_t i = 0; i < ARRAY_SIZE(phases); i++)
		wanted[i].name = phases[i].symbol;
	if (!functions_find(finder->binary, wanted, ARRAY_SIZE(wanted)))
		return 0;
	result = hooks_add(finder, functions, ARRAY_SIZE(functions));
	for (size_t i = 0; result > 0 && i < ARRAY_SIZE(phases); i++) {
		const struct hook hook = { FIRST_PHASE + i, NULL, phases[i].symbol };

		if (wanted[i].address)
			result = hook_add_at(finder, &hook, wanted[i].address) ?: 1;
	}
	return result;
}

static int add_end(const struct finder *finder)
{
	int result = 0;

	for (size_t i = 0; !result && i < ARRAY_SIZE(ends); i++)
		result = hooks_add(finder, &ends[i], 1);
	return result ?: -ENOEXEC;
}

static int pick(struct finder *finder)
{
	int result = hooks_add(finder, probes, ARRAY_SIZE(probes));

	if (!result && !has_function(finder, "JVM_GC"))
		return 0;
	result = result ?: add_functions(finder);
	if (!result)
		finder->obstacle =
			"is a JVM with neither HotSpot's probes nor its symbols; install its debug symbols, or use another build";
	return result > 0 ? add_end(finder) : result;
}

/* G1PauseRemark is "remark", ZMarkStart "mark-start", Shenandoah Init Marking "init-marking". */
static const char *kind_of_operation(struct collector *collector, const struct value *name)
{
	static const char *const prefixes[] = { "G1Pause", "G1", "Shenandoah", "Z", "X" };
	char kind[2 * HOOK_TEXT_MAX];
	size_t from = 0, len = 0;

	if (name->kind != VALUE_TEXT)
		return NULL;
	array_for_each(prefix, prefixes) {
		if (!from && name->len > strlen(*prefix) &&
		    !memcmp(name->text, *prefix, strlen(*prefix)))
			from = strlen(*prefix);
	}
	for (size_t i = from; i < name->len && len + 2 < sizeof(kind); i++) {
		u8 c = name->text[i], before = i ? name->text[i - 1] : 0;

		if (len && isalnum(c) && (!isalnum(before) || (isupper(c) && islower(before))))
			kind[len++] = '-';
		if (isalnum(c))
			kind[len++] = (char)tolower(c);
	}
	return pause_intern_kind(collector, kind, len);
}

static void note_kind(struct collector *collector, enum certainty certainty, const char *kind)
{
	if (certainty <= (collector->state & ~HAS_COLLECTED))
		return;
	collector->state = (collector->state & HAS_COLLECTED) | certainty;
	collector->pause.kind = certainty == IS_FULL  ? "full" :
				certainty == IS_YOUNG ? "young" :
							kind;
}

static void on_resume(struct collector *collector, const struct hook_hit *hit)
{
	u64 start = collector->work_start;

	collector->pause.work = start ? value_duration(hit->origin->time - start) : value_unknown();
	if (collector->state & HAS_COLLECTED)
		pause_end(collector, hit);
	pause_cancel(collector);
	collector->state = 0;
}

static void on_hit(struct collector *collector, const struct hook_hit *hit)
{
	if (hit->role == STOP) {
		pause_begin(collector, hit, NULL);
		collector->state = collector->work_start = 0;
	} else if (!in_pause(collector)) {
		return; /* concurrent work, or a safepoint from before we attached */
	} else if (hit->role == OPERATION && !collector->work_start) {
		collector->work_start = hit->origin->time;
		note_kind(collector, BY_OPERATION, kind_of_operation(collector, &hit->args[0]));
	} else if (hit->role == COLLECTION) {
		collector->state |= HAS_COLLECTED;
		note_kind(collector, (u8)hit->args[0].number ? IS_FULL : UNNAMED, NULL);
	} else if (hit->role == POOL) {
		array_for_each(manager, managers)
			note_kind(collector,
				  value_is(&hit->args[0], manager->name) ? manager->kind : UNNAMED,
				  NULL);
	} else if (hit->role == RESUME) {
		on_resume(collector, hit);
	} else if (hit->role == WORK && !collector->work_start) {
		collector->work_start = hit->origin->time;
	} else if (hit->role >= FIRST_PHASE) {
		const struct phase *phase = &phases[hit->role - FIRST_PHASE];

		collector->state |= HAS_COLLECTED;
		note_kind(collector, phase->certainty, phase->kind);
	}
}

const struct pause_reader jvm_pauses = {
	.misses = "threads that wait for memory while a concurrent collector works",
	.pick = pick,
	.on_hit = on_hit,
};
