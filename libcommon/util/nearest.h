/* SPDX-License-Identifier: MIT */
/* Finding the names that someone who mistyped @wanted may have meant. */
#pragma once

#include "util/base.h"

#define NEAREST_COUNT 3
#define NEAREST_NAME_MAX 128

struct nearest {
	const char *wanted;
	size_t count;
	struct {
		char label[NEAREST_NAME_MAX];
		size_t distance;
	} best[NEAREST_COUNT]; /* nearest first */
};

/* Compares @name with the wanted one, and keeps @label for it if it is among the nearest. */
void nearest_offer(struct nearest *nearest, const char *name, const char *label);

/* Whether the nearest name is close enough to suggest a typo. */
bool nearest_is_close(const struct nearest *nearest);

/* The labels with commas between them, valid until the next call. */
const char *nearest_list(const struct nearest *nearest);
