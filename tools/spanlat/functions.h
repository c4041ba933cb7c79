/* SPDX-License-Identifier: MIT */
/* --function: each call of a function is a span. */
#pragma once

#include "kinds.h"
#include "util/nearest.h"

#define FUNCTION_WORD_MAX 64

struct functions {
	struct kinds *kinds;
	struct function_search {
		char word[FUNCTION_WORD_MAX]; /* every mangled name that can match contains it */
		bool is_found;
		struct nearest nearest;
	} searches[SPAN_NAMES_MAX]; /* one for each --function */
	struct map matches;	    /* in the file that is being searched, by address */
	struct map names;	    /* of the matches in all files */
	struct map inlined;	    /* the first few names that are inlined in this file */
	size_t inlined_calls;
	char *rejection; /* why the last function that matched cannot be timed */
};

int functions_pick(struct functions *functions, struct binary *binary);
int functions_check_found(struct functions *functions);
