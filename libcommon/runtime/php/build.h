/* SPDX-License-Identifier: MIT */
/* Recognises a file that holds PHP's interpreter, and finds out its release. */
#pragma once

#include "bpf/runtime/php_frame.h"
#include "probe/binary.h"

/* Addresses are those of the link. */
struct php_build {
	const struct php_layout *layout;
	u64 globals;		   /* executor_globals */
	u64 execute, execute_size; /* execute_ex(), the interpreter's loop */
};

/* NULL if the file is not PHP, or (with a warning) a build whose layout is unknown. */
const struct php_build *php_build_of(struct binary *binary);
