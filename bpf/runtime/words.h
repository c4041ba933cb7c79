/* SPDX-License-Identifier: MIT */
/*
 * *Runtime words* are read for a frame at the moment of the sample, because what they come from may
 * have moved by the time that user space looks. They are 0 in a frame that is no runtime's.
 */
#pragma once

#define RUNTIME_WORDS 2

/*
 * For V8 they are the words at this offset in the frame's JSFunction. One of them, depending on the
 * release, points to its SharedFunctionInfo, which V8 moves far less often than the function.
 */
#define V8_FUNCTION_WORDS_AT 24
