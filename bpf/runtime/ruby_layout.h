/* SPDX-License-Identifier: MIT */
/* What Ruby's walker and its frame reader share: the offsets, and the words of a script frame. */
#pragma once

#include "bpf/stack/sample.h"

/* In the first word of a frame's environment. They are the same in all supported releases. */
#define RUBY_FRAME_LOCAL 0x02  /* it is not a block, which is inside another environment */
#define RUBY_FRAME_FINISH 0x20 /* vm_exec() returns when this frame does */
#define RUBY_FRAME_NATIVE 0x80 /* it has no bytecode */
#define RUBY_FRAME_TYPE 0x7fff0001
#define RUBY_FRAME_C_METHOD 0x55550001
#define RUBY_FRAME_DUMMY 0x79990001

/* One release's structures; see scripts/ruby-offsets. An iseq is the bytecode of a method. */
struct ruby_offsets {
	__u32 major, minor;
	__u32 context_stack, context_stack_words, context_frame, context_thread, thread_context;
	__u32 frame_size, frame_pc, frame_iseq, frame_environment;
	__u32 method_id, method_owner, iseq_body;
	__u32 body_code_words, body_code, body_location, body_lines;
	__u32 location_path, location_label;
	__u32 string_length, string_pointer, string_embedded;
	__u32 string_length_mask; /* if not 0, the flags hold an embedded string's length */
	__u32 array_pointer, array_embedded;

	/* A class has its name in a member from 3.3, and in a table in 3.1. The others are 0. */
	__u32 singleton_flag, class_name, class_attached;
	__u32 class_extension, extension_variables, table_entries, table_count;
};

/* Where Ruby's thread-local storage (TLS) is. With neither address, it is the executable's. */
struct ruby_tls {
	__u64 module_at; /* where the loader puts the library's index in the vector of TLS blocks */
	__u64 offset_at; /* or where it puts a variable's distance from the thread pointer */
	__u64 variable;	 /* that variable's place in the block */
	__u64 words;	 /* the size of the block */
};

struct ruby_layout {
	struct ruby_tls tls;
	struct ruby_offsets offsets;
};

/* The words of a sample's first script frame, which describes the context. */
enum {
	RUBY_CONTEXT,
	RUBY_VM_STACK, /* its lowest address */
};

/* The words of the others. */
enum {
	RUBY_FLAGS, /* and above them, the low half of the program counter */
	RUBY_CODE,  /* the body of an iseq, or the ID of a C method's name */
	RUBY_OWNER, /* the class or module that defines the method, or 0 */
	RUBY_FINGERPRINT,
};

/* Tells an iseq from a later one at the same address, by the objects that name it. */
static inline __attribute__((always_inline)) __u64 ruby_fingerprint(__u64 label, __u64 path)
{
	return label ^ path << 20;
}
