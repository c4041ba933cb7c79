/* SPDX-License-Identifier: MIT */
/* The programs that report forks, execs and exits to the tracker. */
#pragma once

#include "trace/source.h"

extern struct source lifecycle_source;
