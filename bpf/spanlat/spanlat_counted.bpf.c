// SPDX-License-Identifier: MIT
/* spanlat's program for -e. One that can reach a counter may have no call that sleeps. */
#define NEVER_SLEEPS
#define WITH_COUNTERS
#define WITH_RECORDS
#include "bpf/spanlat/spanlat.bpf.c" /* NOLINT(bugprone-suspicious-include) */
