// SPDX-License-Identifier: MIT
/* Building an explanation within its limits. */
#include "cause/explanation.h"

struct explanation *explanation_new(void)
{
	return explanation_hold(calloc(1, sizeof(struct explanation)));
}

struct explanation *explanation_hold(struct explanation *explanation)
{
	if (explanation)
		explanation->references++;
	return explanation;
}

void explanation_release(struct explanation *explanation)
{
	if (!explanation || --explanation->references)
		return;
	vec_for_each(portion, &explanation->portions)
		intern_release(portion->reason.label);
	vec_for_each(clue, &explanation->clues)
		intern_release(clue->stack);
	vec_free(&explanation->portions);
	vec_free(&explanation->clues);
	vec_free(&explanation->stretches);
	free(explanation);
}

struct portion *explanation_portion(struct explanation *explanation, struct reason reason)
{
	vec_for_each(portion, &explanation->portions) {
		if (!memcmp(&portion->reason, &reason, sizeof(reason)))
			return portion;
	}
	if (reason.label && explanation->portions.len >= PORTIONS_MAX)
		return explanation_portion(explanation, (struct reason){ .part = reason.part });
	if (vec_push(&explanation->portions, (struct portion){ reason }))
		return NULL;
	intern_hold(reason.label);
	return &explanation->portions.items[explanation->portions.len - 1];
}

struct portion *explanation_add(struct explanation *explanation, struct reason reason,
				enum attribution attribution, u64 start, u64 end)
{
	__auto_type stretches = &explanation->stretches;
	struct portion *portion = end > start ? explanation_portion(explanation, reason) : NULL;
	struct stretch stretch = { start, end };
	struct stretch *last = stretches->len ? &stretches->items[stretches->len - 1] : NULL;

	if (end <= start)
		return NULL;
	explanation->parts[reason.part] += end - start;
	explanation->latency += end - start;
	if (!portion)
		return NULL;
	portion->ns[attribution] += end - start;
	stretch.portion = portion - explanation->portions.items;
	if (last && last->portion == stretch.portion && last->end == start)
		last->end = end;
	else if (stretches->len < STRETCHES_MAX)
		(void)vec_push(stretches, stretch);
	return portion;
}

void explanation_add_clue(struct explanation *explanation, const struct portion *portion,
			  struct clue clue)
{
	if (!portion || !clue.stack)
		return;
	clue.portion = portion - explanation->portions.items;
	vec_for_each(known, &explanation->clues) {
		if (known->stack == clue.stack && known->portion == clue.portion &&
		    known->is_nearby == clue.is_nearby) {
			known->weight += clue.weight;
			known->repeats++;
			return;
		}
	}
	if (explanation->clues.len < CLUES_MAX && !vec_push(&explanation->clues, clue))
		intern_hold(clue.stack);
}

enum attribution attribution_of(const u64 ns[ATTRIBUTION_COUNT])
{
	if (2 * ns[ATTRIBUTION_SHARED] > attributed_total(ns))
		return ATTRIBUTION_SHARED;
	return ns[ATTRIBUTION_INFERRED] || ns[ATTRIBUTION_SHARED] ? ATTRIBUTION_INFERRED :
								    ATTRIBUTION_EXACT;
}

enum attribution explanation_attribution(const struct explanation *explanation)
{
	u64 ns[ATTRIBUTION_COUNT] = {};

	vec_for_each(portion, &explanation->portions) {
		for (enum attribution each = 0; each < ATTRIBUTION_COUNT; each++)
			ns[each] += portion->ns[each];
	}
	return attribution_of(ns);
}

const char *attribution_name(enum attribution attribution)
{
	static const char *const names[] = { "exact", "inferred", "shared" };

	return names[attribution];
}
