/* SPDX-License-Identifier: MIT */
/* Separate debug files, which hold the symbols that were stripped from a binary. */
#pragma once

#include "probe/binary.h"

/* Finds the debug file by build ID or debug link, or returns NULL. The caller frees it. */
struct binary *debug_file_open(struct binary *binary);

/*
 * Opens the file to which dwz moved the DWARF that @debug shares with others, under @root or ours;
 * or returns NULL.
 */
struct binary *debug_supplement_open(struct binary *debug, const char *root);

/* Unpacks the symbols in .gnu_debugdata (Fedora's MiniDebugInfo) as a file, or returns NULL. */
struct binary *debug_data_open(struct binary *binary);
