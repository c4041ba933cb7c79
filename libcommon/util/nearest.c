// SPDX-License-Identifier: MIT
/* Ranks names by edit distance, for "did you mean" messages. */
#include "util/nearest.h"

#include <stdio.h>

#include "util/buf.h"

static size_t edit_distance(const char *a, const char *b)
{
	size_t a_len = strnlen(a, NEAREST_NAME_MAX), b_len = strnlen(b, NEAREST_NAME_MAX);
	size_t row[NEAREST_NAME_MAX + 1];

	for (size_t j = 0; j <= b_len; j++)
		row[j] = j;
	for (size_t i = 1; i <= a_len; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= b_len; j++) {
			size_t replace = diagonal + (a[i - 1] != b[j - 1]);

			diagonal = row[j];
			row[j] = min(replace, min(row[j], row[j - 1]) + 1);
		}
	}
	return row[b_len];
}

void nearest_offer(struct nearest *nearest, const char *name, const char *label)
{
	size_t distance = strstr(name, nearest->wanted) ? 1 : edit_distance(nearest->wanted, name);
	size_t at = 0;

	for (size_t i = 0; i < nearest->count; i++) {
		if (!strncmp(nearest->best[i].label, label, NEAREST_NAME_MAX - 1))
			return;
		at += nearest->best[i].distance <= distance;
	}
	if (at == NEAREST_COUNT)
		return;
	nearest->count = min(nearest->count + 1, NEAREST_COUNT);
	for (size_t i = nearest->count - 1; i > at; i--)
		nearest->best[i] = nearest->best[i - 1];
	snprintf(nearest->best[at].label, NEAREST_NAME_MAX, "%s", label);
	nearest->best[at].distance = distance;
}

bool nearest_is_close(const struct nearest *nearest)
{
	return nearest->count && nearest->best[0].distance <= 2;
}

const char *nearest_list(const struct nearest *nearest)
{
	static struct buf list;

	list.len = 0;
	for (size_t i = 0; i < nearest->count; i++)
		buf_add_item(&list, nearest->best[i].label);
	return buf_str(&list);
}
