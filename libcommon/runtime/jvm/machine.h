/* SPDX-License-Identifier: MIT */
/* What vmStructs leave out: the interpreter's registers, and the machine code around a call. */
#pragma once

#include "runtime/jvm/code.h"
#include "stack/cursor.h"

/* In an interpreted frame, in bytes below the frame pointer. */
#define JVM_CALLER_SP_BELOW 8
#define JVM_METHOD_BELOW 24
#define JVM_BYTECODE_BELOW (HAS_LINK_REGISTER ? 72 : 64)
#define JVM_FIXED_FRAME_SIZE (JVM_BYTECODE_BELOW + 8)

/* DWARF's numbers for x22 on arm64, and for r13, rax and rbx on x86-64. */
#define JVM_BYTECODE_REGISTER (HAS_LINK_REGISTER ? 22 : 13)
#define JVM_X86_CALLER_SP 13 /* during a call; during a return, it has the return address */
#define JVM_X86_RETURN 0     /* while a call moves the stack pointer */
#define JVM_X86_METHOD 3     /* during a call; during a return, it has the caller's stack pointer */

/* How much of a fixed-size frame exists at an instruction. */
enum jvm_frame_state {
	JVM_FRAME_WHOLE,
	JVM_FRAME_UNSAVED, /* it has its size, but the caller's frame pointer is not in it yet */
	JVM_FRAME_ABSENT,  /* at most the return address and the frame pointer are on the stack */
};

enum jvm_frame_state jvm_frame_state(struct jvm *jvm, const struct jvm_site *site, u64 address);

/* Whether the instruction before @address is a call. Sets @target, to 0 if it is indirect. */
bool jvm_follows_call(struct jvm *jvm, u64 address, u64 *target);

/* Whether the x86-64 interpreter has left its frame, and is about to pop the return address. */
bool jvm_is_popping_return(struct jvm *jvm, u64 address);
