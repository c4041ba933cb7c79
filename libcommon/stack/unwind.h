/* SPDX-License-Identifier: MIT */
#pragma once

#include "bpf/stack/sample.h"
#include "stack/space.h"
#include "stack/stack.h"

/* @stack->frames has room for SAMPLE_KERNEL_DEPTH, @depth and a mark. @space may be NULL. */
void unwind(const struct sample *sample, struct space *space, size_t depth, struct stack *stack);
