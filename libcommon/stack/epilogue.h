/* SPDX-License-Identifier: MIT */
/*
 * Unwinds x86-64 code that has neither call frame information nor frame pointers, such as musl's,
 * by reading what its instructions do to the stack on their way to a return.
 */
#pragma once

#include "probe/binary.h"
#include "stack/cursor.h"

/* Steps out of the frame whose next instruction is at @address. False leaves @cursor as it was. */
bool step_by_epilogue(struct cursor *cursor, struct binary *binary, u64 address);
