// SPDX-License-Identifier: MIT
/* spanlat's program for -e. A program that reads counters may not sleep. */
#define NEVER_SLEEPS
#define WITH_COUNTERS
#include "bpf/spanlat/spanlat.bpf.c" /* NOLINT(bugprone-suspicious-include) */
