/* SPDX-License-Identifier: MIT */
/* Explains an operation from the history of the workers that served it. */
#pragma once

#include "cause/walk.h"
#include "report/operation.h"

/*
 * For an operation whose start and end are known, once the history has reached its end. Sets
 * @is_whole unless some of its time was outside the history. NULL when memory runs out.
 */
struct explanation *explain(const struct history *history, const struct pauses *pauses,
			    const struct operation *operation, bool *is_whole);
