/* SPDX-License-Identifier: MIT */
/* What is at an address in HotSpot's code cache, where each piece of code is called a *blob*. */
#pragma once

#include "runtime/jvm/vm.h"

#define JVM_INLINED_MAX 64

enum jvm_code {
	JVM_INTERPRETER,
	JVM_COMPILED,	    /* a Java method, or the wrapper of a native one */
	JVM_CALL_STUB,	    /* where Java code returns to the JVM's C++ */
	JVM_ADAPTER,	    /* moves arguments between interpreted and compiled code */
	JVM_SAFEPOINT_STUB, /* interrupts compiled code, as a signal would */
	JVM_ROUTINE,	    /* such as an array copy or a cipher; most use a frame pointer */
	JVM_CACHE_FLUSH,    /* has no frame, and is called by the JVM's C++ */
	JVM_STUB,	    /* any other */
};

struct jvm_site {
	enum jvm_code code;
	u64 blob, identity;
	u64 start, end;		      /* of the blob's code */
	u64 frame_size;		      /* in bytes, with the return address; 0 if it is not fixed */
	u64 frame_complete;	      /* the address at which the prologue ends, or 0 */
	u64 stubs;		      /* the address at which a compiled method's own stubs begin */
	bool is_deoptimized;	      /* this return address has replaced the true one, which is */
	u64 original_pc_offset;	      /* at this offset in the frame */
	size_t count;		      /* at least 1, except in the interpreter */
	const struct frame *frames[]; /* innermost first */
};

/* NULL if nothing is known to be there. Valid until the next call. */
const struct jvm_site *jvm_site_at(struct jvm *jvm, u64 address);
