// SPDX-License-Identifier: MIT
/*
 * Finds and decodes the deoptimization points of V8 13.6. The code's safepoint table lists its
 * calls. Its checks are in no table, but each is a branch to an *exit* at the end of the code.
 */
#include "runtime/v8/deopt.h"

#include "runtime/v8/bytes.h"
#include "stack/cursor.h"

#define DISTANCE_MAX 512 /* from an instruction to a point that says anything about it */
#define SAFEPOINTS_MAX 8192
#define OPERATIONS_MAX 16384 /* in one point's translation */
#define OPERANDS_MAX 6
#define CODE_KIND_MASK 0xf
#define X86_BRANCH_SIZE 6
#define X86_EXIT_SIZE 4
#define X86_LOOP_ALIGNMENT 64

/* Indexes into deoptimization data. An entry for each point follows them. */
enum {
	DATA_TRANSLATIONS = 0,
	DATA_BYTECODES = 2,
	DATA_ENTRIES = 12,
};

enum {
	ENTRY_TRANSLATION = 1,
	ENTRY_EXIT,
	ENTRY_SIZE,
};

/* A *translation* describes the frames at a point, as a series of operations. */
enum {
	OP_LAST_INTERPRETED_FRAME = 1, /* its operands are an offset, a function and its bytecode */
	OP_LAST_SCRIPT_FRAME = 3,
	OP_BEGIN = 14, /* the distance back to its basis, and counts of all and of script frames */
	OP_BEGIN_WITH_FEEDBACK,
	OP_MATCH = 44, /* the next few are those of the basis; a larger code includes the count */
};

static const u8 operand_counts[OP_MATCH + 1] = { 6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3,
						 3, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
						 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1 };

struct operation {
	u8 code;
	u64 operands[OPERANDS_MAX];
};

struct translation {
	struct v8_bytes own, basis;
	u64 matches_left;
};

struct safepoint_header {
	u32 stack_slots, count;
	u32 has_points : 1, registers_size : 3, offset_size : 3, index_size : 3;
	u32 tagged_slots;
};

/* The nearest points so far: the one at or before @offset, and the one at or after it. */
struct search {
	u64 offset;
	u64 distances[2];
	u32 indexes[2];
	u64 loop_distance, loop_start; /* of the next jump back to the start of a loop */
};

bool v8_has_only_points(const struct v8_heap *heap, const struct v8_code *code)
{
	const struct v8_layout *v8 = heap->layout;

	/* Maglev's kind of code is the one after baseline. */
	return v8->release.lacks_maglev_positions &&
	       (s32)(v8_word(heap, code->object, v8->code_flags) & CODE_KIND_MASK) ==
		       v8->baseline_kind + 1;
}

static u32 entry_field(const struct v8_heap *heap, const struct v8_code *code, u32 index, u32 field)
{
	return v8_element(heap, code->data, DATA_ENTRIES + index * ENTRY_SIZE + field) >> 32;
}

static bool read_operation(struct v8_bytes *bytes, struct operation *operation)
{
	if (!v8_next_byte(bytes, &operation->code))
		return false;
	if (operation->code > OP_MATCH) {
		*operation = (struct operation){ OP_MATCH, { operation->code - OP_MATCH - 1U } };
		return true;
	}
	for (size_t i = 0; i < operand_counts[operation->code]; i++) {
		if (!v8_next_number(bytes, &operation->operands[i]))
			return false;
	}
	return true;
}

/* The basis is read in step, because a match refers to its operations at the same places. */
static bool next_operation(struct translation *translation, struct operation *operation)
{
	struct operation in_basis = {};
	bool has_basis = read_operation(&translation->basis, &in_basis);

	if (!translation->matches_left) {
		if (!read_operation(&translation->own, operation))
			return false;
		if (operation->code != OP_MATCH)
			return true;
		translation->matches_left = operation->operands[0];
	}
	translation->matches_left--;
	*operation = in_basis;
	return has_basis;
}

/* The lowest bit is the sign. */
static s64 signed_operand(const struct operation *operation, size_t index)
{
	s64 size = (s64)(operation->operands[index] >> 1);

	return operation->operands[index] & 1 ? -size : size;
}

static bool add_frame(const struct v8_heap *heap, const struct v8_code *code,
		      const struct operation *frame, struct v8_point *point)
{
	u64 literals = v8_element(heap, code->data, (u32)heap->layout->release.literals_at);
	u64 bytecodes = v8_element(heap, code->data, DATA_BYTECODES);

	if (point->count == V8_POINT_FRAMES_MAX)
		return false;
	point->frames[point->count].offset = signed_operand(frame, 0);
	point->frames[point->count].shared =
		v8_element(heap, literals, (u32)signed_operand(frame, 1));
	point->frames[point->count++].bytecode =
		v8_element(heap, bytecodes, (u32)signed_operand(frame, 2));
	return true;
}

static bool read_point(const struct v8_heap *heap, const struct v8_code *code, u32 index,
		       struct v8_point *point)
{
	u64 array = v8_element(heap, code->data, DATA_TRANSLATIONS), frames_left;
	u32 start = entry_field(heap, code, index, ENTRY_TRANSLATION);
	struct translation translation = { v8_bytes_of(heap, array, V8_ARRAY_DATA) };
	struct operation operation = {};

	translation.basis = translation.own;
	translation.own.at = start;
	if (!v8_is_byte_array(heap, array) || !read_operation(&translation.own, &operation) ||
	    (operation.code != OP_BEGIN && operation.code != OP_BEGIN_WITH_FEEDBACK))
		return false;
	frames_left = (u64)signed_operand(&operation, 2);
	translation.basis.at = start - (u32)operation.operands[0];
	read_operation(&translation.basis, &operation);
	for (int i = 0; frames_left && i < OPERATIONS_MAX; i++) {
		if (!next_operation(&translation, &operation) ||
		    (operation.code <= OP_LAST_INTERPRETED_FRAME &&
		     !add_frame(heap, code, &operation, point)))
			return false;
		frames_left -= operation.code <= OP_LAST_SCRIPT_FRAME;
	}
	return !frames_left;
}

static void consider(struct search *search, u64 offset, u32 index)
{
	const u64 distances[] = { search->offset - offset, offset - search->offset };

	for (size_t side = 0; side < 2; side++) {
		if (distances[side] < search->distances[side]) {
			search->distances[side] = distances[side];
			search->indexes[side] = index;
		}
	}
}

/* Little-endian. 0 past the end. */
static u64 next_field(struct v8_bytes *bytes, u32 size)
{
	u64 value = 0;
	u8 byte;

	for (u32 i = 0; i < size && v8_next_byte(bytes, &byte); i++)
		value |= (u64)byte << 8 * i;
	return value;
}

/* The table follows the instructions. Each entry begins with a return offset and a point plus 1. */
static void search_calls(const struct v8_heap *heap, u64 table, struct search *search)
{
	struct v8_bytes bytes = { &heap->memory, table + sizeof(struct safepoint_header) };
	struct safepoint_header header;
	u32 rest;

	if (!memory_read(&heap->memory, table, &header, sizeof(header)) || !header.has_points ||
	    header.count > SAFEPOINTS_MAX)
		return;
	rest = header.offset_size + 1 + header.registers_size;
	bytes.length = header.count * (header.offset_size + header.index_size + rest);
	for (u32 i = 0; i < header.count; i++, bytes.at += rest) {
		u64 offset = next_field(&bytes, header.offset_size);
		u32 index = (u32)next_field(&bytes, header.index_size);

		if (index)
			consider(search, offset - 1, index - 1);
	}
}

/* @bytes are those at @offset. Only its aligned target tells a jump from part of an instruction. */
static void consider_x86_loop(struct search *search, const struct v8_code *code, u64 offset,
			      const u8 *bytes)
{
	u64 target = offset + 2 + (signed char)bytes[1];
	s32 distance;

	memcpy(&distance, bytes + 1, sizeof(distance));
	if (bytes[0] == 0xe9)
		target = offset + 1 + sizeof(distance) + distance;
	else if (bytes[0] != 0xeb)
		return;
	if (target < offset && (code->start + target) % X86_LOOP_ALIGNMENT == 0 &&
	    offset - search->offset < search->loop_distance) {
		search->loop_distance = offset - search->offset;
		search->loop_start = target;
	}
}

static void search_x86_checks(const struct v8_heap *heap, const struct v8_code *code, u32 size,
			      struct search *search)
{
	u32 first_exit = entry_field(heap, code, 0, ENTRY_EXIT), distance;
	u64 from = search->offset - min(search->offset, DISTANCE_MAX);
	u8 bytes[2 * DISTANCE_MAX];
	size_t len = min(size - from, sizeof(bytes));

	if (!memory_read(&heap->memory, code->start + from, bytes, len))
		return;
	for (size_t i = 0; i + X86_BRANCH_SIZE <= len; i++) {
		u32 target, index;

		consider_x86_loop(search, code, from + i, bytes + i);
		if (bytes[i] != 0x0f || bytes[i + 1] >> 4 != 8)
			continue;
		memcpy(&distance, bytes + i + 2, sizeof(distance));
		target = (u32)(from + i + X86_BRANCH_SIZE) + distance;
		index = (target - first_exit) / X86_EXIT_SIZE;
		if (target >= first_exit && target < size &&
		    entry_field(heap, code, index, ENTRY_EXIT) == target)
			consider(search, from + i, index);
	}
}

static struct search search_around(const struct v8_heap *heap, const struct v8_code *code,
				   u64 offset)
{
	u32 size = (u32)v8_word(heap, code->object, heap->layout->code_size);
	struct search search = { offset, { DISTANCE_MAX, DISTANCE_MAX }, {}, DISTANCE_MAX };

	if (offset < size)
		search_calls(heap, code->start + size, &search);
	if (offset < size && !HAS_LINK_REGISTER)
		search_x86_checks(heap, code, size, &search);
	return search;
}

void v8_points_around(const struct v8_heap *heap, const struct v8_code *code, u64 offset,
		      struct v8_point points[2])
{
	struct search search = search_around(heap, code, offset);

	/* After a loop's last point comes its first. */
	if (search.loop_distance < search.distances[1]) {
		struct search again = search_around(heap, code, search.loop_start);

		search.distances[1] = again.distances[1];
		search.indexes[1] = again.indexes[1];
	}
	for (size_t side = 0; side < 2; side++) {
		points[side].count = 0;
		if (search.distances[side] < DISTANCE_MAX &&
		    !read_point(heap, code, search.indexes[side], &points[side]))
			points[side].count = 0;
	}
}
