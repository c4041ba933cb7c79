// SPDX-License-Identifier: MIT
/*
 * HotSpot stops the program at safepoints, for many reasons; one in which the collector runs is a
 * pause. It includes the wait for threads to stop, which -Xlog:gc leaves out and which under ZGC is
 * most of it. All these probes fire on the VM thread, and need no flag.
 */
#include <ctype.h>

#include "gc/recipe.h"

#define KINDS_MAX 64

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

/* collector->note, during a safepoint: a certainty, and this. */
#define HAS_COLLECTED 0x100

static const struct hook probes[] = {
	{ STOP, "hs_private", "safepoint__begin" },
	{ OPERATION, "hotspot", "vmops__begin", { { "operation", ARG_BY_NAME } } },
	{ COLLECTION, "hotspot", "gc__begin", { { "full", 0 } } },
	{ POOL, "hotspot", "mem__pool__gc__begin", { { "manager", ARG_BY_NAME } } },
	{ RESUME, "hs_private", "safepoint__end" },
};

/* Serial and Parallel hide a full collection in an operation for a young one; the managers tell. */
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
		cannot_trace(
			finder,
			"is a JVM without HotSpot's probes; use a build configured --enable-dtrace, as Debian's is");
	return result;
}

/* Pauses keep their kind by reference. NULL, for unknown, past a number that no JVM reaches. */
static const char *keep(const char *kind, size_t len)
{
	static struct map kinds;
	void *entry = kinds.len < KINDS_MAX ? map_ensure(&kinds, kind, len, 0) :
					      map_find(&kinds, kind, len);

	return entry && len ? map_key(entry, NULL) : NULL;
}

/* G1PauseRemark is "remark", ZMarkStart "mark-start", Shenandoah Init Marking "init-marking". */
static const char *kind_of_operation(const struct value *name)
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
	return keep(kind, len);
}

static void learn(struct collector *collector, enum certainty certainty, const char *kind)
{
	if (certainty <= (collector->note & ~HAS_COLLECTED))
		return;
	collector->note = (collector->note & HAS_COLLECTED) | certainty;
	collector->pause.kind = certainty == IS_FULL  ? "full" :
				certainty == IS_YOUNG ? "young" :
							kind;
}

/* collector->frame holds the time at which the work began. */
static void on_resume(struct collector *collector, const struct hook_hit *hit)
{
	collector->pause.work = collector->frame ?
					value_duration(hit->origin->time - collector->frame) :
					value_unknown();
	if (collector->note & HAS_COLLECTED)
		pause_end(collector, hit);
	pause_cancel(collector);
	collector->note = 0;
}

static void on_hit(struct collector *collector, const struct hook_hit *hit)
{
	if (hit->role == STOP) {
		pause_begin(collector, hit, NULL);
		collector->note = collector->frame = 0;
	} else if (!collector->began_at) {
		return; /* concurrent work, or a safepoint from before we attached */
	} else if (hit->role == OPERATION && !collector->frame) {
		collector->frame = hit->origin->time;
		learn(collector, BY_OPERATION, kind_of_operation(&hit->args[0]));
	} else if (hit->role == COLLECTION) {
		collector->note |= HAS_COLLECTED;
		learn(collector, (u8)hit->args[0].number ? IS_FULL : UNNAMED, NULL);
	} else if (hit->role == POOL) {
		array_for_each(manager, managers)
			learn(collector,
			      value_is(&hit->args[0], manager->name) ? manager->kind : UNNAMED,
			      NULL);
	} else if (hit->role == RESUME) {
		on_resume(collector, hit);
	}
}

const struct recipe jvm_recipe = {
	.runtime = "jvm",
	.misses = "threads that wait for memory while a concurrent collector works",
	.pick = pick,
	.on_hit = on_hit,
};
