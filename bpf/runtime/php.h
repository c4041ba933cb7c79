/* SPDX-License-Identifier: MIT */
/* Walks PHP's chain of calls (zend_execute_data), from executor_globals outwards. */
#pragma once

#include "bpf/runtime/php_frame.h"
#include "bpf/runtime/walk.h"

/* Where the interpreter keeps its current instruction, or "opline". */
#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#define PHP_OPLINE_REGISTER 28
#else
#define PHP_OPLINE_REGISTER X86_R15
#endif

/* The words of walk->state. */
enum {
	PHP_NEXT_CALL,
	PHP_LAST_COPY, /* its offset in sample->script */
};

static inline __attribute__((always_inline)) const struct php_layout *
php_layout(const struct walk *walk)
{
	return &((const struct php_interpreter *)walk->layout)->layout;
}

static inline __attribute__((always_inline)) __u32 php_number(const struct walk *walk, __u64 from)
{
	__u32 number;

	return walk_read(walk, &number, sizeof(number), from) ? number : 0;
}

static inline __attribute__((always_inline)) bool php_begin(struct walk *walk)
{
	const struct php_interpreter *php = walk->layout;

	/* PHP runs on the main thread only. Other threads belong to libraries. */
	if (walk->sample->record.origin.tid != walk->sample->record.origin.pid)
		return false;
	walk->state[PHP_NEXT_CALL] = walk_word(walk, php->globals + php->layout.globals_call);
	walk->state[PHP_LAST_COPY] = PHP_COPIES_END;
	return walk->state[PHP_NEXT_CALL];
}

static inline __attribute__((always_inline)) __u32 php_hash_tail(const struct walk *walk,
								 __u64 text, __u64 length)
{
	__u32 hash = 0;

	for (__u64 i = 0; i < PHP_TAIL_WORDS && i * sizeof(__u64) < length; i++)
		hash = php_mix(hash, walk_word(walk, text + length - (i + 1) * sizeof(__u64)));
	return hash;
}

static inline __attribute__((always_inline)) void
php_note_string(struct walk *walk, struct php_frame *frame, enum php_string which, __u64 string)
{
	__u64 address = string + php_layout(walk)->string_header, size, offset;
	struct php_string_header header;

	if (!string)
		return;
	frame->strings[which] = address & ((1ULL << PHP_COPY_SHIFT) - 1);
	if (!walk_read(walk, &header, sizeof(header), address)) {
		frame->strings[which] |= PHP_UNREAD << PHP_COPY_SHIFT;
		return;
	}
	if (!header.hash)
		header.hash = php_hash_tail(walk, address + sizeof(header), header.length);
	frame->checksum = php_mix(php_mix(frame->checksum, header.length), header.hash);
	size = sizeof(header) + header.length;
	offset = walk->state[PHP_LAST_COPY] - size;
	if (offset < walk->sample->script_count * sizeof(*frame))
		return;
	__asm__ volatile("" : "+r"(size), "+r"(offset)); /* or the verifier loses the bounds */
	if (size > PHP_COPY_MAX || offset > PHP_COPIES_END ||
	    !walk_read(walk, (char *)walk->sample->script + offset, size, address))
		return;
	frame->strings[which] |= offset << PHP_COPY_SHIFT;
	/* Reading it back hides its range from the verifier, which would follow every step. */
	walk->state[PHP_LAST_COPY] = *(volatile __u64 *)&frame->strings[which] >> PHP_COPY_SHIFT;
}

/* The interpreter saves its opline only before calls, so the innermost frame's may be stale. */
static inline __attribute__((always_inline)) __u32 php_line(const struct walk *walk, __u64 call,
							    __u64 function)
{
	const struct php_layout *layout = php_layout(walk);
	__u64 first = walk_word(walk, function + layout->function_oplines);
	__u64 size = (__u64)php_number(walk, function + layout->function_opline_count) *
		     layout->opline_size;
	__u64 opline = walk->sample->registers[PHP_OPLINE_REGISTER];

	if (walk->sample->script_count > 1 || opline - first >= size)
		opline = walk_word(walk, call + layout->call_opline);
	if (opline - first >= size || (opline - first) % layout->opline_size)
		return 0;
	return php_number(walk, opline + layout->opline_line);
}

static long php_step(__u32 step __attribute__((unused)), struct walk *walk)
{
	const struct php_layout *layout = php_layout(walk);
	__u64 call = walk->state[PHP_NEXT_CALL], function, name, class;
	struct php_frame *frame;
	__u8 type;

	if (!call)
		return walk_done(walk);
	if (!walk_read(walk, &function, sizeof(function), call + layout->call_function))
		return 1;
	walk->state[PHP_NEXT_CALL] = walk_word(walk, call + layout->call_previous);
	if (!function) /* a placeholder, as under `yield from` */
		return 0;
	if (!walk_read(walk, &type, sizeof(type), function + layout->function_type))
		return 1;
	frame = (struct php_frame *)walk_push(walk);
	if (!frame)
		return 1;
	*frame = (struct php_frame){};
	name = walk_word(walk, function + layout->function_name);
	/* A file that a method includes has that method's class, but is no part of it. */
	class = name ? walk_word(walk, function + layout->function_class) : 0;
	php_note_string(walk, frame, PHP_FUNCTION, name);
	php_note_string(walk, frame, PHP_CLASS,
			class ? walk_word(walk, class + layout->class_name) : 0);
	if (type == layout->internal_type) {
		frame->flags = PHP_IS_INTERNAL;
		return 0;
	}
	php_note_string(walk, frame, PHP_FILE, walk_word(walk, function + layout->function_file));
	frame->line = php_line(walk, call, function) & PHP_LINE_MAX;
	if (php_number(walk, call + layout->call_info) & layout->top_flag)
		frame->flags = PHP_IS_TOP;
	return 0;
}
