// SPDX-License-Identifier: MIT
/* Turns a place in the code into frames, by way of its source position, and caches them. */
#include "runtime/v8/places.h"

#include "runtime/v8/deopt.h"
#include "runtime/v8/lines.h"
#include "runtime/v8/names.h"
#include "runtime/v8/positions.h"

#define CACHED_PLACES_MAX 16384
#define RETRY_EVERY 16 /* a lookup may have failed only because an object was moving */
#define SHARED_DATA 8  /* the function's bytecode, or its baseline code */
#define PAIR_CODE 8
#define PAIR_BYTECODE 16
#define WRAPPED 8
#define CHECKED_BYTES 64

struct cached {
	u8 bytes[CHECKED_BYTES]; /* of the code; the entry is valid while they stay the same */
	u32 uses;
	struct v8_calls calls;
};

/* An inlined call, as deoptimization data lists them. */
struct inlining {
	union v8_position position; /* in the caller */
	s32 function;		    /* an index into the literals; -1 for the compiled function */
};

struct lookup {
	struct v8_heap *heap;
	struct frames *frames;
	struct v8_calls *calls;
};

static bool add_call(const struct lookup *lookup, u64 shared, union v8_position position)
{
	struct v8_heap *heap = lookup->heap;
	const struct frame *frame = v8_function(heap, lookup->frames, shared);
	u64 script = v8_word(heap, shared, heap->layout->shared_script);
	u32 line;

	if (!frame || lookup->calls->count == V8_CALLS_MAX)
		return false;
	line = position.offset && *frame->file ? v8_line(heap, script, position.offset - 1) : 0;
	lookup->calls->frames[lookup->calls->count++] =
		line ? frame_get_at(lookup->frames, frame->kind, frame->function, frame->file,
				    line) :
		       frame;
	return true;
}

/* V8 can put off making the table. Until it has one, the frame has no line. */
static bool add_bytecode(const struct lookup *lookup, u64 shared, u64 bytecode, s64 offset)
{
	const struct v8_heap *heap = lookup->heap;
	u64 table = v8_word(heap, bytecode, heap->layout->release.bytecode_positions);

	return v8_type(heap, bytecode) == heap->layout->bytecode_type && offset >= -1 &&
	       offset < v8_length(heap, bytecode) &&
	       add_call(lookup, shared, v8_position_at(heap, table, offset));
}

static u64 shared_in(const struct v8_heap *heap, u64 array, s32 index)
{
	u64 shared = v8_element(heap, array, (u32)index);

	if (heap->layout->wrapper_type && v8_type(heap, shared) == heap->layout->wrapper_type)
		return v8_word(heap, shared, WRAPPED);
	return shared;
}

static bool read_inlining(const struct v8_heap *heap, u64 data, u32 index, struct inlining *call)
{
	u64 calls = v8_element(heap, data, (u32)heap->layout->release.inlinings_at);

	return v8_is_byte_array(heap, calls) && index < v8_length(heap, calls) / sizeof(*call) &&
	       v8_read(heap, calls, V8_ARRAY_DATA + index * (s64)sizeof(*call), call,
		       sizeof(*call));
}

/* The frames of a deoptimization point, or none. */
static struct v8_calls calls_of_point(const struct lookup *lookup, const struct v8_point *point,
				      u64 compiled)
{
	struct v8_calls calls = {};
	const struct lookup inner = { lookup->heap, lookup->frames, &calls };

	for (size_t i = point->count; i--;) {
		if (point->frames[0].shared != compiled ||
		    !add_bytecode(&inner, point->frames[i].shared, point->frames[i].bytecode,
				  point->frames[i].offset))
			return (struct v8_calls){};
	}
	return calls;
}

/* An instruction between two points gets the callers, and the line, that the two have in common. */
static bool add_between_points(const struct lookup *lookup, u64 compiled,
			       const struct v8_code *code, u64 offset)
{
	struct v8_calls before, after, *calls = lookup->calls;
	struct v8_point points[2];
	size_t i, j;

	v8_points_around(lookup->heap, code, offset, points);
	before = calls_of_point(lookup, &points[0], compiled);
	after = calls_of_point(lookup, &points[1], compiled);
	if (!before.count || !after.count)
		return add_call(lookup, compiled, (union v8_position){});
	for (i = before.count - 1, j = after.count - 1;
	     i && j && before.frames[i] == after.frames[j] &&
	     before.frames[i - 1]->merged == after.frames[j - 1]->merged;
	     i--, j--)
		continue;
	calls->frames[0] =
		before.frames[i] == after.frames[j] ? before.frames[i] : before.frames[i]->merged;
	for (calls->count = 1; ++i < before.count;)
		calls->frames[calls->count++] = before.frames[i];
	return true;
}

static bool add_optimized(const struct lookup *lookup, u64 shared, const struct v8_code *code,
			  s64 offset)
{
	const struct v8_heap *heap = lookup->heap;
	const struct v8_release *release = &heap->layout->release;
	u64 compiled = shared_in(heap, code->data, release->shared_at);
	u64 literals = v8_element(heap, code->data, (u32)release->literals_at);
	union v8_position position;
	struct inlining call;

	if (shared && shared != compiled)
		return false;
	if (v8_has_only_points(heap, code))
		return add_between_points(lookup, compiled, code, offset);
	for (position = v8_position_at(heap, code->positions, offset); position.inlining;
	     position = call.position) {
		if (!read_inlining(heap, code->data, position.inlining - 1, &call) ||
		    !add_call(lookup,
			      call.function == -1 ? compiled :
						    shared_in(heap, literals, call.function),
			      position))
			return false;
	}
	return add_call(lookup, compiled, position);
}

/* What @code was made from, if it is the baseline code of @shared; or else 0. */
static u64 baseline_bytecode(const struct v8_heap *heap, u64 shared, const struct v8_code *code)
{
	u64 data = v8_word(heap, shared, SHARED_DATA);

	if (data == code->object)
		return code->data;
	/* In Node 16 the function points to a pair of the code and the bytecode. */
	return v8_word(heap, data, PAIR_CODE) == code->object ? v8_word(heap, data, PAIR_BYTECODE) :
								0;
}

static bool add_place(const struct lookup *lookup, const struct v8_place *place)
{
	const struct v8_heap *heap = lookup->heap;
	struct v8_code code;
	u64 bytecode;
	s64 offset;

	if (place->bytecode)
		return add_bytecode(lookup, place->shared, place->bytecode,
				    (s64)(place->at + 1 - heap->layout->bytecode_data));
	if (!v8_code_find(heap, place->at, &code))
		return false;
	offset = (s64)(place->at - code.start);
	bytecode = baseline_bytecode(heap, place->shared, &code);
	if (!bytecode)
		return add_optimized(lookup, place->shared, &code, offset);
	return v8_baseline_offset(heap, code.positions, bytecode, &offset) &&
	       add_bytecode(lookup, place->shared, bytecode, offset);
}

struct v8_calls v8_calls_at(struct v8_heap *heap, struct frames *frames, struct v8_place place)
{
	struct cached *cached = map_find(&heap->places, &place, sizeof(place)), now = {};
	u64 checked = place.bytecode ? place.bytecode - 1 : place.at - place.at % CHECKED_BYTES;

	errno = 0;
	/* Once the process has exited nothing moves, so the cache stays valid. */
	if (!heap->layout->release.major ||
	    !memory_read(&heap->memory, checked, now.bytes, sizeof(now.bytes)))
		return cached && errno == ESRCH ? cached->calls : now.calls;
	if (cached && !memcmp(cached->bytes, now.bytes, sizeof(now.bytes)) &&
	    (cached->calls.count || ++cached->uses % RETRY_EVERY)) {
		map_touch(&heap->places, cached);
		return cached->calls;
	}
	if (!add_place(&(struct lookup){ heap, frames, &now.calls }, &place))
		now.calls.count = 0;
	if (!cached && heap->places.len == CACHED_PLACES_MAX)
		map_remove(&heap->places, map_oldest(&heap->places));
	cached = map_ensure(&heap->places, &place, sizeof(place), sizeof(*cached));
	if (cached)
		*cached = now;
	return now.calls;
}
