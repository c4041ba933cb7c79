// SPDX-License-Identifier: MIT
/* spanlat's program for runs that print single spans. */
#define WITH_RECORDS
#include "bpf/spanlat/spanlat.bpf.c" /* NOLINT(bugprone-suspicious-include) */
