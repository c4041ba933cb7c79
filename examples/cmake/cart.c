// SPDX-License-Identifier: MIT-0
#include <probekit/probe.h>

#include "shop.h"

int cart_add(int total, const char *item, int cents)
{
	PK_PROBE(cart, item__added, item, cents);
	return total + cents;
}
