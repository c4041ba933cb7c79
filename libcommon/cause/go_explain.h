/* SPDX-License-Identifier: MIT */
/* Explains an operation of a goroutine, with the goroutines that worked for it. */
#pragma once

#include "cause/walk.h"
#include "report/operation.h"

/* Walks to the operation's end, on which @worker was. Returns false at once if that is not Go's. */
bool go_explain(struct walk *walk, const struct worker *worker, const struct operation *operation);
