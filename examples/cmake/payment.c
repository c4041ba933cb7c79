// SPDX-License-Identifier: MIT-0
#include <probekit/probe.h>

#include "shop.h"

bool payment_take(int cents)
{
	PK_PROBE(payment, taken, cents);
	return cents > 0;
}
