/* SPDX-License-Identifier: MIT */
/* Names a Java method, with its source file and line, from the address of HotSpot's Method. */
#pragma once

#include "runtime/jvm/vm.h"

#define JVM_NO_BYTECODE (~0U)

/* At the bytecode with that index; with no line if there is none. NULL if it is no method. */
const struct frame *jvm_method_at(struct jvm *jvm, u64 method, u32 index);

/* The same, by the address of the bytecode. */
const struct frame *jvm_method_running(struct jvm *jvm, u64 method, u64 bytecode);

bool jvm_method_has_bytecode(struct jvm *jvm, u64 method, u64 bytecode);
