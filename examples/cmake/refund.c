// SPDX-License-Identifier: MIT-0
#include <probekit/probe.h>

#include "shop.h"

/* The example never gets here, and tracers list the probe all the same. */
void refund_give(int cents)
{
	PK_PROBE(refund, given, cents);
}
