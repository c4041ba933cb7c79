/* SPDX-License-Identifier: MIT */
/* Each writes a profile to the output. */
#pragma once

#include "profile.h"

void write_svg(const struct node *root, const char *title);
void write_folded(const struct node *root, const char *title);
