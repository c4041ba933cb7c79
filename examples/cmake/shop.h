/* SPDX-License-Identifier: MIT-0 */
#pragma once

#include <stdbool.h>

/* Returns the new total. */
int cart_add(int total, const char *item, int cents);

/* Returns whether the payment went through. */
bool payment_take(int cents);

void refund_give(int cents);
