/* SPDX-License-Identifier: MIT */
/* tests/sdk/c.bats builds this directory in many ways, as C and as C++. */
#pragma once

#include <probekit/http.h>
#include <probekit/probe.h>
#include <probekit/span.h>

/* In C++ the linker keeps one of its copies, and must drop the other's note with it. */
#ifdef __cplusplus
#define SHARED inline
#else
#define SHARED static
#endif

SHARED __attribute__((noinline, unused)) void fire_inline(int from)
{
	PK_PROBE(both, inlined, from);
}

void library_work(void);
void library_unused(void);
