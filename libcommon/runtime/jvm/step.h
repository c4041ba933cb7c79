/* SPDX-License-Identifier: MIT */
/* Unwinds one frame of code that HotSpot has generated. */
#pragma once

#include "runtime/jvm/vm.h"
#include "stack/cursor.h"
#include "stack/stack.h"

/*
 * Pushes at least one frame for @cursor, which is in the code cache, and moves it to the caller.
 * False if the caller is not known.
 */
bool jvm_step(struct jvm *jvm, struct cursor *cursor, struct stack *stack);
