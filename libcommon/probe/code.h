/* SPDX-License-Identifier: MIT */
/* A decoder of x86-64 and arm64 instructions, for following jumps, calls and returns. */
#pragma once

#include "probe/binary.h"

enum instruction_kind {
	INSTRUCTION_PLAIN,
	INSTRUCTION_CALL,
	INSTRUCTION_BRANCH, /* conditional */
	INSTRUCTION_JUMP,
	INSTRUCTION_RETURN,
	INSTRUCTION_STOP, /* a trap, or padding */
};

struct instruction {
	enum instruction_kind kind;
	u64 address;
	u64 next;
	u64 target;	      /* of a direct call, branch or jump; or 0 */
	u64 slot;	      /* on x86: the address of its RIP-relative memory operand; or 0 */
	const char *mnemonic; /* these two are valid until the next is decoded */
	const char *operands;
};

struct code;

int code_open(const struct binary *binary, struct code **result);
void code_close(struct code *code);

/* False if there is no code at @address, or if Capstone cannot decode it. */
bool code_decode(struct code *code, u64 address, struct instruction *instruction);
