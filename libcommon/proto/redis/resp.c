// SPDX-License-Identifier: MIT
/* The framing of RESP. RESP3's streamed types are refused: Redis does not send them. */
#include "proto/redis/resp.h"

#define COUNT_DIGITS_MAX 12
#define VALUES_DUE_MAX (1ULL << 48)

enum shape {
	NO_TYPE,
	ONE_LINE,
	BULK,
	ELEMENTS,
	PAIRS,
};

static const u8 shapes[256] = {
	['+'] = ONE_LINE, ['-'] = ONE_LINE, [':'] = ONE_LINE, ['_'] = ONE_LINE, ['#'] = ONE_LINE,
	[','] = ONE_LINE, ['('] = ONE_LINE, ['$'] = BULK,     ['!'] = BULK,	['='] = BULK,
	['*'] = ELEMENTS, ['~'] = ELEMENTS, ['>'] = ELEMENTS, ['%'] = PAIRS,	['|'] = PAIRS,
};

static bool parse_count(struct slice text, s64 *count)
{
	if (text.len == 2 && !memcmp(text.data, "-1", 2)) {
		*count = -1;
		return true;
	}
	if (!text.len || text.len > COUNT_DIGITS_MAX)
		return false;
	for (size_t i = 0; i < text.len; i++) {
		if (text.data[i] < '0' || text.data[i] > '9')
			return false;
		*count = *count * 10 + text.data[i] - '0';
	}
	return true;
}

static enum resp_event end_line(struct resp_reader *reader, struct resp_token *token)
{
	enum shape shape = shapes[(u8)reader->line[0]];

	*token = (struct resp_token){ reader->line[0],
				      .text = { reader->line + 1, reader->line_len - 1 } };
	reader->line_len = 0;
	reader->after_cr = false;
	if (shape != ONE_LINE && !parse_count(token->text, &token->count))
		return RESP_BROKEN;
	reader->values_due = reader->values_due ?: 1;
	/* An attribute goes before a value, and is not one itself. */
	reader->values_due -= token->type != '|';
	token->is_last = !reader->values_due;
	if (token->count < 0)
		return RESP_HEADER;
	if (shape == BULK)
		reader->string_left = token->count + 2;
	else
		reader->values_due += shape == PAIRS ? 2 * token->count : token->count;
	return reader->values_due > VALUES_DUE_MAX ? RESP_BROKEN : RESP_HEADER;
}

static enum resp_event read_line(struct resp_reader *reader, struct piece *piece,
				 struct resp_token *token)
{
	if (!piece->data || (!reader->line_len && !shapes[(u8)*piece->data]))
		return RESP_BROKEN;
	while (piece->len) {
		char c = *piece->data;

		piece_advance(piece, 1);
		if (c == '\n')
			return reader->after_cr ? end_line(reader, token) : RESP_BROKEN;
		reader->after_cr = c == '\r';
		if (c != '\r' && reader->line_len < RESP_LINE_KEPT)
			reader->line[reader->line_len++] = c;
	}
	return RESP_NEEDS_MORE;
}

static enum resp_event read_string(struct resp_reader *reader, struct piece *piece,
				   struct resp_token *token)
{
	u64 len = min(piece->len, resp_skippable(reader));

	if (!piece->data && piece->len > reader->string_left)
		return RESP_BROKEN;
	if (len) {
		token->text = (struct slice){ piece->data, len };
		reader->string_left -= len;
		piece_advance(piece, len);
		return RESP_TEXT;
	}
	for (; piece->len && reader->string_left; reader->string_left--) {
		if (piece->data && *piece->data != (reader->string_left == 2 ? '\r' : '\n'))
			return RESP_BROKEN;
		piece_advance(piece, 1);
	}
	return reader->string_left ? RESP_NEEDS_MORE : RESP_STRING_END;
}

enum resp_event resp_read(struct resp_reader *reader, struct piece *piece, struct resp_token *token)
{
	if (!piece->len)
		return RESP_NEEDS_MORE;
	return (reader->string_left ? read_string : read_line)(reader, piece, token);
}
