// SPDX-License-Identifier: MIT
/* The loops of tests/bench/sdk/c. */
#include <probekit/probe.h>

#include "../fixtures/fixture.h"

static void bare(long rounds)
{
	for (long i = 0; i < rounds; i++)
		__asm__ volatile("" : : "r"(i));
}

static void probe(long rounds)
{
	for (long i = 0; i < rounds; i++)
		PK_PROBE(bench, tick, i, rounds);
}

int main(void)
{
	static const struct command commands[] = { { "bare", bare }, { "probe", probe } };

	return serve_commands(commands, ARRAY_SIZE(commands));
}
