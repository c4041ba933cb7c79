/* SPDX-License-Identifier: MIT */
/* Demangling of C++ and Rust symbol names. */
#pragma once

#include "util/base.h"

#define DEMANGLED_MAX 2048

/*
 * Returns @name itself if it is not mangled, or would be longer than DEMANGLED_MAX; otherwise a
 * text that is valid until the next call. Rust's hash is left out.
 */
const char *demangle(const char *name, bool with_parameters);
