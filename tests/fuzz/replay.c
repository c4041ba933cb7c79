// SPDX-License-Identifier: MIT
/* In the place of libFuzzer: runs a target on each file that is named, and says how many. */
#include <err.h>
#include <stdio.h>

#include "fuzz.h"

int main(int argc, char **argv)
{
	static uint8_t data[1 << 20];

	for (int i = 1; i < argc; i++) {
		FILE *file = fopen(argv[i], "re");

		if (!file)
			err(1, "%s", argv[i]);
		LLVMFuzzerTestOneInput(data, fread(data, 1, sizeof(data), file));
		fclose(file);
	}
	printf("%d\n", argc - 1);
	return 0;
}
