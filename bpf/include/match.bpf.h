/* SPDX-License-Identifier: MIT */
/* Matching a fetched text against a glob with * and ?. */
#pragma once

#include "bpf/include/match.h"
#include "bpf/include/scratch.bpf.h"

#define GLOB_STEPS_MAX (1 << 23)
#define GLOB_FAILED (~0U)

struct glob_loop {
	struct scratch *scratch;
	const struct item *item;
	const volatile struct glob *glob;
};

static long glob_step(__u32 step, const struct glob_loop *loop)
{
	struct scratch *at = loop->scratch;
	__u64 text_at = at->text_at;
	char wanted = loop->glob->text[at->glob_at % GLOB_SIZE];
	bool has_wildcards = loop->glob->has_wildcards;

	barrier_var(text_at);
	if (wanted == '*' && has_wildcards) {
		at->star_glob_at = ++at->glob_at;
		at->star_text_at = text_at;
	} else if (text_at >= loop->item->len || text_at > env.text_max) {
		if (wanted)
			at->glob_at = GLOB_FAILED;
		return 1;
	} else if (wanted &&
		   (wanted == loop->item->data[text_at] || (wanted == '?' && has_wildcards))) {
		at->glob_at++;
		at->text_at++;
	} else if (at->star_glob_at) {
		at->glob_at = at->star_glob_at;
		at->text_at = ++at->star_text_at;
	} else {
		at->glob_at = GLOB_FAILED;
		return 1;
	}
	return 0;
}

/* @item is in @scratch. If it was cut, only a glob that ends in * can match. */
static __always_inline bool glob_matches(struct scratch *scratch, const struct item *item,
					 const volatile struct glob *glob)
{
	struct glob_loop loop = { scratch, item, glob };

	scratch->text_at = scratch->glob_at = scratch->star_text_at = scratch->star_glob_at = 0;
	bpf_loop(GLOB_STEPS_MAX, glob_step, &loop, 0);
	return scratch->glob_at != GLOB_FAILED &&
	       (!item->is_cut ||
		(scratch->star_glob_at && scratch->glob_at == scratch->star_glob_at));
}

/* After glob_matches() said no: whether the part of @item that was cut off could change that. */
static __always_inline bool glob_needs_more(const struct scratch *scratch, const struct item *item)
{
	return item->is_cut && scratch->text_at >= item->len &&
	       (scratch->star_glob_at || scratch->glob_at == GLOB_FAILED);
}
