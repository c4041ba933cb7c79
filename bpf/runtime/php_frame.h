/* SPDX-License-Identifier: MIT */
/* What PHP's walker in BPF and its frame reader share. */
#pragma once

#include "bpf/stack/sample.h"

/* Offsets in PHP's structures, and the constants that go with them. */
struct php_layout {
	__u32 api; /* ZEND_MODULE_API_NO, which changes with each minor release */
	__u32 globals_call;
	__u32 call_opline, call_function, call_info, call_previous;
	__u32 function_type, function_name, function_class;
	__u32 function_oplines, function_opline_count, function_file;
	__u32 opline_size, opline_line;
	__u32 class_name;
	__u32 string_header;
	__u32 internal_type, top_flag;
};

struct php_interpreter {
	__u64 globals; /* the address of executor_globals */
	struct php_layout layout;
};

/* The end of a zend_string. Its text follows. */
struct php_string_header {
	__u64 hash; /* 0 until PHP needs it */
	__u64 length;
};

enum php_string {
	PHP_FUNCTION,
	PHP_CLASS,
	PHP_FILE,
	PHP_STRINGS
};

enum php_frame_flag {
	PHP_IS_INTERNAL = 1, /* written in C */
	PHP_IS_TOP = 2,	     /* the first frame of a call of execute_ex() */
};

/*
 * Without opcache, PHP frees a script's names at the end of each request, and the next request
 * reuses their memory. So the walker copies each name, with its header, to the end of
 * sample->script. Frames have priority: in a deep stack they overwrite the outer frames' copies.
 */
#define PHP_COPY_MAX 256
#define PHP_COPIES_END (SAMPLE_SCRIPT_FRAMES_MAX * sizeof(struct script_frame) - PHP_COPY_MAX)
#define PHP_COPY_SHIFT 48
/* In place of a copy's offset: a new worker had not touched that page of opcache's memory yet. */
#define PHP_UNREAD 1ULL
#define PHP_LINE_MAX ((1 << 30) - 1)

/*
 * A string counts in a checksum with its length and hash. One without a hash, such as a
 * namespaced function's name, counts with up to this many words from its end, the last of which
 * may reach into the header.
 */
#define PHP_TAIL_WORDS 16

/* A struct script_frame. */
struct php_frame {
	/* Each header's address, or 0. From PHP_COPY_SHIFT up, the offset of its copy, or 0. */
	__u64 strings[PHP_STRINGS];
	__u32 checksum; /* of the strings, to notice when an address holds another one */
	__u32 line : 30;
	__u32 flags : 2;
} __attribute__((may_alias));

_Static_assert(sizeof(struct php_frame) == sizeof(struct script_frame), "one replaces the other");

static inline __attribute__((always_inline)) __u32 php_mix(__u32 checksum, __u64 word)
{
	return (checksum ^ word ^ word >> 32) * 0x9e3779b97f4a7c15ULL >> 32;
}
