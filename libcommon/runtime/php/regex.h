/* SPDX-License-Identifier: MIT */
/* Unwinds the x86-64 code that PCRE's JIT compiler makes of a regular expression. */
#pragma once

#include "stack/cursor.h"
#include "trace/process.h"

/* False leaves @cursor as it was. */
bool php_step_out_of_regex(struct process *process, struct cursor *cursor);
