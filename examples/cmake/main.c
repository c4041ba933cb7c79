// SPDX-License-Identifier: MIT-0
#include "shop.h"

int main(void)
{
	int total = cart_add(0, "tea", 350);

	total = cart_add(total, "scone", 275);
	if (!payment_take(total))
		refund_give(total);
	return 0;
}
