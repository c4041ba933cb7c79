/* SPDX-License-Identifier: MIT */
/*
 * A *baseline* is an earlier profile, read from a folded file, with which a new one is compared.
 * Frames match if their folded names are equal. The file does not say how long its run was, so
 * only shares are compared.
 */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

#define FOLDED_LINE_MAX (4 << 20)

/* All zeroes is an empty one. */
struct baseline {
	struct profile profile;
	struct frames names; /* as they are in the file, still escaped */
};

/* @path is for messages. Call baseline_free() even if this fails. */
int baseline_read(struct baseline *baseline, FILE *file, const char *path);

/* The child of @parent that matches a new profile's @frame. NULL if none, or if @parent is NULL. */
const struct node *baseline_child(struct baseline *baseline, const struct node *parent,
				  const struct frame *frame);

/* Lists to stderr the functions whose share of own time differs most in @profile. */
void baseline_print_changes(struct baseline *baseline, const struct profile *profile);

void baseline_free(struct baseline *baseline);
