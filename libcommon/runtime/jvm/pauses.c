// SPDX-License-Identifier: MIT
/*
 * The pauses of the JVM's collectors.
 *
 * HotSpot stops the program at safepoints, for many reasons; one in which the collector runs is a
 * pause. It includes the wait for threads to stop, which -Xlog:gc leaves out and which under ZGC is
 * most of it. All these probes fire on the VM thread, and need no flag.
 */
#include <ctype.h>

#include "runtime/hooks.h"

enum role {
	STOP,
	OPERATION,
	COLLECTION,
	POOL,
	RESUME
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
	{ RESUME, "hs_private", "safepoint__end" },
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

static int pick(struct finder *finder)
{
	int result = hooks_add(finder, probes, ARRAY_SIZE(probes));

	if (!result && has_function(finder, "JVM_GC"))
		finder->obstacle =
			"is a JVM without HotSpot's probes; use a build configured --enable-dtrace, as Debian's is";
	return result;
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
	}
}

const struct pause_reader jvm_pauses = {
	.misses = "threads that wait for memory while a concurrent collector works",
	.pick = pick,
	.on_hit = on_hit,
};
