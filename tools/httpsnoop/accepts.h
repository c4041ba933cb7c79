/* SPDX-License-Identifier: MIT */
/* The connections that processes accept, and their ends. */
#pragma once

#include "trace/source.h"

/* Each sees what the other does, so a run has one of them: the kernel's account, or old Node's. */
extern struct source accepts_source, node_accepts_source;
