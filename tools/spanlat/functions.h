/* SPDX-License-Identifier: MIT */
/* --function: each call of a function is a span. */
#pragma once

#include "trace/module.h"

#define FUNCTIONS_MAX 256

int functions_pick(struct module *module, struct binary *binary);
int functions_check_found(void);
