/* SPDX-License-Identifier: MIT */
/* A target for libFuzzer. It aborts where a parser breaks a promise of its header. */
#pragma once

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>

#include "util/base.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input up to its first NUL. The caller frees it. */
static inline char *text_of(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);

	assert(text);
	return text;
}
