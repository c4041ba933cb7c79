/* SPDX-License-Identifier: MIT */
/* The run's file in the directory of node_exporter's textfile collector. */
#pragma once

#include <stdio.h>

#include "util/base.h"

/* Checks that @path can be replaced, and that no other run keeps it. It stays as it was. */
int textfile_open(const char *path);

/* Renames a new file, which @put fills, into its place. */
int textfile_replace(void (*put)(FILE *file));

/* Whether another .prom file in its directory has @text near its end. */
bool textfile_neighbour_has(const char *text);

void textfile_close(void);
