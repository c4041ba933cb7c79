/* SPDX-License-Identifier: MIT */
/* Tells a program's own code from that of its libraries and its runtime. */
#pragma once

#include "stack/stack.h"

/* The innermost frame of the program's own, or NULL. */
const struct frame *own_frame(const struct stack *stack);
