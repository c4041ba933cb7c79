// SPDX-License-Identifier: MIT
/* Looks up an address in Go's function table: its frame's size, its line and its inlined calls. */
#include "probe/gocode.h"

#include <unistd.h>

#include "probe/golang.h"

#define TEXT_MAX 1024
#define VALUE_BYTES_MAX (1 << 20) /* of one function's table of values */

#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2

/* The start of runtime._func. Its fields that end in _at are offsets of tables of values. */
struct record {
	u32 start, name, arguments, defer_return;
	u32 frame_sizes_at, files_at, lines_at;
	u32 pcdata_count, unit;
};

struct function {
	const struct binary *binary;
	const struct go_table_parts *table;
	u64 address; /* of its record */
	struct record record;
	struct {
		u8 id, flags, unused, funcdata_count;
	} tail;
};

/* Reads consecutive bytes of the file. */
struct stream {
	const struct binary *binary;
	u64 address;
	size_t at, len;
	u8 bytes[256];
};

static size_t read_some(const struct binary *binary, u64 address, void *to, size_t size)
{
	u64 offset;

	return binary_offset(binary, address, 0, &offset) ?
		       max(pread(binary->fd, to, size, (off_t)offset), 0) :
		       0;
}

/* UINT32_MAX if it cannot be read. */
static u32 read_word(const struct binary *binary, u64 address)
{
	u32 word;

	return binary_read(binary, address, &word, sizeof(word)) ? word : UINT32_MAX;
}

static const char *read_text(const struct binary *binary, u64 address, char text[TEXT_MAX])
{
	text[read_some(binary, address, text, TEXT_MAX - 1)] = '\0';
	return text;
}

static u32 next_varint(struct stream *stream)
{
	u32 value = 0;

	for (int shift = 0; shift < 32; shift += 7) {
		if (stream->at == stream->len) {
			stream->address += stream->len;
			stream->at = 0;
			stream->len = read_some(stream->binary, stream->address, stream->bytes,
						sizeof(stream->bytes));
			if (!stream->len)
				return 0;
		}
		value |= (u32)(stream->bytes[stream->at] & 0x7f) << shift;
		if (!(stream->bytes[stream->at++] & 0x80))
			break;
	}
	return value;
}

/*
 * The value for the instruction at @offset in the function, or -1. A table of values is pairs of
 * differences: of the value, zigzag-encoded, and of the address up to which it holds.
 */
static s32 value_at(const struct function *function, u32 values_at, u64 offset)
{
	const u64 start = function->table->values + values_at;
	struct stream stream = { function->binary, start };
	u32 value = -1;

	for (u64 end = 0; values_at && stream.address - start < VALUE_BYTES_MAX;) {
		u32 change = next_varint(&stream);

		if (!change && (end || !stream.len))
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		end += (u64)next_varint(&stream) * function->table->instruction_size;
		if (offset < end)
			return (s32)value;
	}
	return -1;
}

static void read_table(void *table, void *binary)
{
	go_table_locate(binary, table);
	binary_forget(binary);
}

/* The table's index has the start of each function and the offset of its record. */
static bool find_function(struct binary *binary, u64 address, struct function *function)
{
	static const struct attachment_type type = { sizeof(struct go_table_parts), read_table };
	const struct go_table_parts *table = attachment_get(&binary->attachments, &type, binary);
	u64 low = 0, high;

	if (!table || !table->text || address < table->text)
		return false;
	for (high = table->function_count + 1; low < high;) {
		u64 middle = (low + high) / 2;

		if (read_word(binary, table->functions + middle * 8) <= address - table->text)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || low > table->function_count)
		return false;
	*function = (struct function){
		binary, table, table->functions + read_word(binary, table->functions + low * 8 - 4)
	};
	return binary_read(binary, function->address, &function->record, sizeof(struct record)) &&
	       binary_read(binary, function->address + table->record_size - sizeof(function->tail),
			   &function->tail, sizeof(function->tail));
}

static enum go_role role_of(const struct function *function)
{
	static const struct {
		const char *name;
		enum go_role role;
	} known[] = {
		{ "runtime.mcall", GO_OUTERMOST },
		{ "runtime.asyncPreempt", GO_INJECTED },
		{ "runtime.sigpanic", GO_INJECTED },
		{ "runtime.sigpanic0", GO_INJECTED },
		{ "runtime.morestack", GO_MORESTACK },
		{ "runtime.systemstack", GO_SYSTEM_STACK },
		{ "runtime.asmcgocall", GO_SYSTEM_STACK },
		/* Despite their flags, these have a caller in the usual place. */
		{ "runtime.sigtramp", GO_PLAIN },
		{ "runtime.cgocallback", GO_PLAIN },
	};
	char name[TEXT_MAX];

	read_text(function->binary, function->table->names + function->record.name, name);
	array_for_each(entry, known) {
		if (streq(name, entry->name))
			return entry->role;
	}
	if (function->tail.flags & FLAG_TOP_FRAME)
		return GO_OUTERMOST;
	return function->tail.flags & FLAG_WRITES_SP ? GO_MOVES_POINTER : GO_PLAIN;
}

static u64 offset_in(const struct function *function, u64 address)
{
	return address - function->table->text - function->record.start;
}

struct go_frame go_frame_at(struct binary *binary, u64 address)
{
	struct function function;
	s32 size;

	if (!find_function(binary, address, &function))
		return (struct go_frame){ GO_NONE };
	/* C that Go's own linker has linked is in the table, with no sizes. */
	size = value_at(&function, function.record.frame_sizes_at, offset_in(&function, address));
	return size < 0 ? (struct go_frame){ GO_NONE } :
			  (struct go_frame){ role_of(&function), size };
}

static struct source_place place_at(const struct function *function, u64 offset,
				    char file[TEXT_MAX])
{
	const struct go_table_parts *table = function->table;
	s32 index = value_at(function, function->record.files_at, offset);
	s32 line = value_at(function, function->record.lines_at, offset);
	u32 file_at = read_word(function->binary,
				table->units + ((u64)function->record.unit + index) * sizeof(u32));

	if (index < 0 || line < 0 || file_at == UINT32_MAX)
		return (struct source_place){ .file = "" };
	return (struct source_place){ NULL,
				      read_text(function->binary, table->files + file_at, file),
				      line };
}

/*
 * Reads the name of the call that is inlined at @offset, and an offset that has its caller's line.
 */
static bool read_call(const struct function *function, u64 offset, u32 call[2])
{
	const struct binary *binary = function->binary;
	const struct go_table_parts *table = function->table;
	u64 arrays = function->address + table->record_size, count = function->record.pcdata_count;
	u32 tree = read_word(binary, arrays + (count + GO_FUNCDATA_INLINE_TREE) * sizeof(u32));
	s32 index;

	if (!table->funcdata || count <= GO_PCDATA_INLINE_INDEX ||
	    function->tail.funcdata_count <= GO_FUNCDATA_INLINE_TREE || tree == UINT32_MAX)
		return false;
	index = value_at(function, read_word(binary, arrays + GO_PCDATA_INLINE_INDEX * sizeof(u32)),
			 offset);
	return index >= 0 &&
	       binary_read(binary,
			   table->funcdata + tree + index * table->call_size + table->call_name_at,
			   call, 2 * sizeof(u32));
}

void go_places_each(struct binary *binary, u64 address, place_visitor *visit, void *data)
{
	char name[TEXT_MAX], file[TEXT_MAX];
	struct function function;
	struct source_place place;
	u32 call[2];
	u64 offset;

	if (!find_function(binary, address, &function))
		return;
	offset = offset_in(&function, address);
	for (int depth = 0; depth <= INLINE_DEPTH_MAX; depth++) {
		place = place_at(&function, offset, file);
		if (!read_call(&function, offset, call)) {
			visit(&place, false, data);
			return;
		}
		place.function = read_text(binary, function.table->names + call[0], name);
		visit(&place, true, data);
		offset = call[1];
	}
}
