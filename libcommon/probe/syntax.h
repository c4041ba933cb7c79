/* SPDX-License-Identifier: MIT */
/* The parsers of one operand, one for each assembler syntax. */
#pragma once

#include "probe/scanner.h"

/* Each reads the text after the size, and returns the operand's kind. */
enum operand_kind scan_att(struct scanner *scanner);
enum operand_kind scan_intel(struct scanner *scanner);
enum operand_kind scan_arm64(struct scanner *scanner);

/* Whether the text after the size is a register or an address in Intel's syntax. */
bool is_intel(const char *text);
