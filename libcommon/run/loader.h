/* SPDX-License-Identifier: MIT */
/* The source that notices when a process loads or unloads a library. */
#pragma once

#include "trace/module.h"

extern struct source loader_source;

/* Whether a process that maps @module reports its libraries, and need not be polled. */
bool loader_is_hooked(const struct module *module);
