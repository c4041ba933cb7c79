/* SPDX-License-Identifier: MIT */
/* Names the frames that PHP's walker has put into a sample. */
#pragma once

#include "bpf/runtime/php_frame.h"
#include "process/memory.h"
#include "stack/frame.h"

#define PHP_NAMES_MAX 16384

/* The functions that were named most recently. All zeroes is an empty cache. */
struct php_names {
	struct map functions;
};

struct php_source {
	const struct sample *sample;
	struct memory memory; /* for names that the sample has no copy of */
	struct php_names *names;
	struct frames *frames;
};

/* "Class::function" with its file, at @line; or "[PHP]" if its names are gone. */
const struct frame *php_name(const struct php_source *source, const struct php_frame *frame,
			     u32 line);

void php_names_free(void *names);
