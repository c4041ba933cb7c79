// SPDX-License-Identifier: MIT
/* Adds each stack's weight to its functions, and finds their hottest lines. */
#include "profile/tally.h"

static size_t find_caller(const struct frame *const *frames, size_t depth)
{
	for (size_t i = 0; i < depth; i++) {
		enum frame_kind kind = frames[i]->kind;

		/* A script's built-in functions have no file. */
		if (*frames[i]->file && (kind == FRAME_GO || frame_kind_is_script(kind)))
			return i;
	}
	for (size_t i = 0; i < depth; i++) {
		if (frames[i]->kind == FRAME_NATIVE || frames[i]->kind == FRAME_JIT)
			return i;
	}
	return 0;
}

static void charge(struct tallies *tallies, struct tally *tally, enum charge way,
		   const struct frame *frame, u64 weight)
{
	struct charged *charged = &tally->charged[way];
	u64 *line = NULL;

	charged->weight += weight;
	if (frame->line)
		line = map_ensure(&tallies->lines, &frame, sizeof(void *),
				  sizeof(u64[CHARGE_COUNT]));
	if (!line)
		return;
	line[way] += weight;
	if (line[way] > charged->line_weight) {
		charged->hottest_line = frame;
		charged->line_weight = line[way];
	}
}

void tallies_add(struct tallies *tallies, const struct frame *const *frames, size_t depth,
		 u64 weight)
{
	size_t caller = find_caller(frames, depth);

	tallies->stack_count++;
	for (size_t i = 0; i < depth; i++) {
		struct tally *tally = map_ensure(&tallies->functions, &frames[i]->merged,
						 sizeof(void *), sizeof(*tally));

		if (!tally)
			continue;
		tally->frame = frames[i]->merged;
		if (tally->last_stack != tallies->stack_count)
			tally->total += weight;
		tally->last_stack = tallies->stack_count;
		if (!i)
			charge(tallies, tally, CHARGE_SELF, frames[i], weight);
		if (i == caller)
			charge(tallies, tally, CHARGE_CALLER, frames[i], weight);
	}
}

void tallies_free(struct tallies *tallies)
{
	map_free(&tallies->functions);
	map_free(&tallies->lines);
}
