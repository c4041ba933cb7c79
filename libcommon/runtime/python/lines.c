// SPDX-License-Identifier: MIT
/* The three encodings of line tables. Each is a series of changes to an offset and a line. */
#include "runtime/python/lines.h"

#define NO_LINE_3_10 (-128)

/* From 3.11, an entry's first byte has its top bit set, then its form, then its length less 1. */
#define ENTRY_START 0x80
enum form {
	FORM_SAME_LINE = 10, /* as are those below; the next two add 1 and 2 */
	FORM_NO_COLUMNS = 13,
	FORM_LONG,
	FORM_NO_LINE,
};

#define VARINT_BITS 6
#define VARINT_MORE (1 << VARINT_BITS)

/* Pairs of bytes: how far on the next line begins, and how it differs. */
static u32 line_3_9(struct python_lines *lines, u64 offset)
{
	u32 line = lines->first_line;

	for (u64 start = 0; lines->end - lines->next >= 2; lines->next += 2) {
		start += lines->next[0];
		if (start > offset)
			break;
		line += (int8_t)lines->next[1];
	}
	return line;
}

/* Pairs of bytes: the length of a range, and how its line differs. */
static u32 line_3_10(struct python_lines *lines, u64 offset)
{
	u32 line = lines->first_line;

	for (u64 end = 0; lines->end - lines->next >= 2; lines->next += 2) {
		bool has_line = (int8_t)lines->next[1] != NO_LINE_3_10;

		line += has_line ? (int8_t)lines->next[1] : 0;
		end += lines->next[0];
		if (end > offset)
			return has_line ? line : 0;
	}
	return 0;
}

/* The low bits come first, and the lowest of all is the sign. */
static u32 signed_varint(struct python_lines *lines)
{
	u32 value = 0, byte = VARINT_MORE;

	for (int shift = 0; shift < 32 && (byte & VARINT_MORE) && lines->next < lines->end;
	     shift += VARINT_BITS) {
		byte = *lines->next++;
		value |= byte % VARINT_MORE << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

static u32 line_3_11(struct python_lines *lines, u64 offset)
{
	u32 line = lines->first_line;

	for (u64 end = 0; lines->next < lines->end;) {
		u32 byte = *lines->next++, form = byte >> 3 & 15;

		if (!(byte & ENTRY_START))
			continue; /* columns */
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += signed_varint(lines);
		else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
			line += form - FORM_SAME_LINE;
		end += ((byte & 7) + 1) * sizeof(u16);
		if (end > offset)
			return form == FORM_NO_LINE ? 0 : line;
	}
	return 0;
}

u32 python_line(struct python_lines lines, u64 offset)
{
	if (lines.minor == 9)
		return line_3_9(&lines, offset);
	return lines.minor == 10 ? line_3_10(&lines, offset) : line_3_11(&lines, offset);
}
