/* SPDX-License-Identifier: MIT */
/* Separate debug files, which hold the symbols that were stripped from a binary. */
#pragma once

#include "probe/binary.h"

/* Finds the debug file by build ID or debug link, or returns NULL. The caller frees it. */
struct binary *debug_file_open(struct binary *binary);
