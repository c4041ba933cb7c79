// SPDX-License-Identifier: MIT
/*
 * Instructions follow the header of their object, so the search goes backwards from the address.
 * The function cannot say which code runs in a frame: it may have been given other code since, and
 * never points to code that was entered in the middle of a loop.
 *
 * The header is an InstructionStream, which points to its Code. Up to Node 18 it is the Code.
 */
#include "runtime/v8/code.h"

#define CODE_BYTES_MAX (512 << 10)
#define CODE_ALIGNMENT 32 /* of the first instruction */
#define SEARCH_BYTES 4096 /* at most a page, since the one before may not be mapped */
#define STREAM_CODE 8
#define CODE_STREAM 32
#define ADDRESS_BITS 48
#define STACK_ROOM (128 << 20) /* the least that the kernel leaves free for the main stack */

/* The Code whose header is at @header and begins with @map, or 0. */
static u64 code_at(const struct v8_heap *heap, u64 header, u64 map)
{
	const struct v8_layout *v8 = heap->layout;
	int type = map >> ADDRESS_BITS ? -1 : v8_type_in_map(heap, map);
	u64 code;

	if (!v8->stream_type)
		return type == v8->code_type ? header + 1 : 0;
	if (type != v8->stream_type)
		return 0;
	code = v8_word(heap, header + 1, STREAM_CODE);
	if (v8_type(heap, code) != v8->code_type || v8_word(heap, code, CODE_STREAM) != header + 1)
		return 0;
	return code;
}

bool v8_code_find(const struct v8_heap *heap, u64 address, struct v8_code *code)
{
	const struct v8_layout *v8 = heap->layout;
	u64 header_size = (u64)(v8->stream_type ? v8->stream_header : v8->code_header);
	u64 words[SEARCH_BYTES / V8_WORD], loaded = 1;

	/*
	 * What passes for a return address may point into the stack. A search from there would run
	 * off its bottom, and the kernel logs a warning for that.
	 */
	if (heap->stack_top - address <= STACK_ROOM)
		return false;
	for (code->start = address - address % CODE_ALIGNMENT;
	     address - code->start < CODE_BYTES_MAX; code->start -= CODE_ALIGNMENT) {
		u64 header = code->start - header_size, page = header - header % SEARCH_BYTES;

		if (page != loaded && !memory_read(&heap->memory, page, words, sizeof(words)))
			return false;
		loaded = page;
		code->object = code_at(heap, header, words[(header - page) / V8_WORD]);
		if (code->object) {
			code->data = v8_word(heap, code->object, v8->release.code_data);
			code->positions =
				v8_word(heap, code->object, v8->release.code_data + V8_WORD);
			return true;
		}
	}
	return false;
}
