/* SPDX-License-Identifier: MIT */
/* Where an argument is when a probe fires. BPF programs evaluate these, so the types are plain. */
#pragma once

#include <linux/types.h>

/* A register's number is its place in the kernel's struct pt_regs, counted in words. */
enum x86_register {
	X86_R15,
	X86_R14,
	X86_R13,
	X86_R12,
	X86_BP,
	X86_BX,
	X86_R11,
	X86_R10,
	X86_R9,
	X86_R8,
	X86_AX,
	X86_CX,
	X86_DX,
	X86_SI,
	X86_DI,
	X86_IP = 16,
	X86_SP = 19,
};

enum arm64_register {
	ARM64_X28 = 28,
	ARM64_FP,
	ARM64_LR,
	ARM64_SP,
	ARM64_PC,
};

#define NO_REGISTER 0xff

#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#define NATIVE_MACHINE EM_AARCH64
#define REGISTER_COUNT (ARM64_PC + 1)
#define REGISTER_IP ARM64_PC
#define REGISTER_SP ARM64_SP
#define REGISTER_FP ARM64_FP
#define REGISTER_RESULT 0
#define REGISTER_GOROUTINE ARM64_X28
#define C_ARGUMENT_REGISTERS           \
	{                              \
		0, 1, 2, 3, 4, 5, 6, 7 \
	}
#define GO_ARGUMENT_REGISTERS             \
	{                                 \
		0, 1, 2, 3, 4, 5, 6, 7, 8 \
	}
#else
#define NATIVE_MACHINE EM_X86_64
#define REGISTER_COUNT (X86_SP + 1)
#define REGISTER_IP X86_IP
#define REGISTER_SP X86_SP
#define REGISTER_FP X86_BP
#define REGISTER_RESULT X86_AX
#define REGISTER_GOROUTINE X86_R14
#define C_ARGUMENT_REGISTERS                                   \
	{                                                      \
		X86_DI, X86_SI, X86_DX, X86_CX, X86_R8, X86_R9 \
	}
#define GO_ARGUMENT_REGISTERS                                                            \
	{                                                                                \
		X86_AX, X86_BX, X86_CX, X86_DI, X86_SI, X86_R8, X86_R9, X86_R10, X86_R11 \
	}
#endif

enum operand_kind {
	OPERAND_UNKNOWN,
	OPERAND_CONSTANT, /* offset */
	OPERAND_REGISTER, /* base >> shift */
	OPERAND_MEMORY,	  /* *(base + (index << shift) + offset); a register may be missing */
};

enum operand_flag {
	OPERAND_SIGNED = 1 << 0,
	OPERAND_FLOAT = 1 << 1,
	OPERAND_INDEX_S32 = 1 << 2, /* only the low half of the index counts */
	OPERAND_INDEX_U32 = 1 << 3,
};

struct operand {
	__s64 offset;
	__u8 kind;
	__u8 flags;
	__u8 size; /* 1, 2, 4 or 8 */
	__u8 base;
	__u8 index;
	__u8 shift;
};

static inline struct operand operand_in_register(__u8 number, __u8 size, __u8 flags)
{
	return (struct operand){ 0, OPERAND_REGISTER, flags, size, number, NO_REGISTER, 0 };
}
