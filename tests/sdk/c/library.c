// SPDX-License-Identifier: MIT
#include "library.h"

void library_work(void)
{
	PK_SPAN("library");

	PK_PROBE(library, work);
	fire_inline(2);
}

void library_unused(void)
{
	PK_PROBE(library, unused, 1);
}
