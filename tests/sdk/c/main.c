// SPDX-License-Identifier: MIT
/* For each line of stdin, fires every probe once and answers "done EVALUATIONS ENABLED". */
#include <stdio.h>

#include "library.h"

enum colour {
	RED,
	GREEN
};

struct bits {
	int low : 3;
};

static int evaluations;

/* Volatile, so that the values are not constants. */
static volatile signed char tiny = -1;
static volatile unsigned short small = 65535;
static volatile int negative = -3;
static volatile unsigned int large = 4000000000U;
static volatile int64_t wide = -5000000000;
static volatile uint64_t widest = UINT64_MAX;
static volatile float half = 0.5F;

static void fire(void)
{
	const char text[] = "hello, world";
	const struct bits bits = { -2 };
	const enum colour colour = GREEN;
	PK_SPAN("main");

	PK_PROBE(app, twelve, tiny, small, negative, large, wide, widest, -7, bits.low, colour,
		 text, PK_STR(text, 5));
	PK_PROBE(app, real, half, -2.25, negative);
	PK_PROBE(app, counted, ++evaluations);
	fire_inline(1);
	library_work();
}

int main(void)
{
	char line[64];

	puts("ready");
	while (!fflush(stdout) && fgets(line, sizeof(line), stdin)) {
		fire();
		printf("done %d %d\n", evaluations, PK_ENABLED(app, counted) ? 1 : 0);
	}
	return 0;
}
