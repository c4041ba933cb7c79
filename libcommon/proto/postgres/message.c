// SPDX-License-Identifier: MIT
/* The framing of PostgreSQL's messages, and the search for a boundary in a connection under way. */
#include "proto/postgres/message.h"

#define MESSAGE_MAX (1U << 30)

/* To be believed without its end, a message must show this many plausible bytes. */
#define PARTIAL_MIN 512

static bool is_one_of(u8 type, const char *types)
{
	return type && strchr(types, type);
}

static bool is_valid_header(const u8 *header, bool is_client)
{
	u32 len = pg_u32_at(header + 1);

	if (is_one_of(header[0], is_client ? "HSXc" : "123Icns"))
		return len == 4;
	if (!is_client && header[0] == PG_READY)
		return len == 5;
	return is_one_of(header[0], is_client ? "BCDEFPQdfp" : "DCTAEGHKNRSVWdtv") && len >= 4 &&
	       len <= MESSAGE_MAX;
}

static u8 strings_wanted(u8 type, bool is_client)
{
	if (type == (is_client ? PG_BIND : PG_PARAMETER_STATUS))
		return 2;
	if (is_client)
		return type == PG_PARSE || type == PG_EXECUTE || type == PG_CLOSE;
	return type == PG_COMMAND_COMPLETE || type == PG_ERROR;
}

static u8 header_size(const struct pg_reader *reader)
{
	return reader->is_client && reader->header[0] == PG_STARTUP ? PG_STARTUP_HEADER_SIZE :
								      PG_HEADER_SIZE;
}

/* Returns false if the header is complete and makes no sense. */
static bool read_header(struct pg_reader *reader, struct piece *piece)
{
	const u8 *header = reader->header;
	size_t len;

	if (!reader->header_len) {
		reader->header[0] = piece->data[0];
		reader->origin = piece->origin;
		reader->since = piece->since;
	}
	len = min(piece->len, (u64)(header_size(reader) - reader->header_len));
	memcpy(reader->header + reader->header_len, piece->data, len);
	reader->header_len += len;
	piece_advance(piece, len);
	if (reader->header_len < header_size(reader))
		return true;

	reader->strings_read = 0;
	reader->string_len = 0;
	reader->strings_wanted = strings_wanted(header[0], reader->is_client);
	reader->wants_text = reader->is_client && (header[0] == PG_QUERY || header[0] == PG_PARSE);
	if (reader->header_len == PG_STARTUP_HEADER_SIZE) {
		reader->left = pg_u32_at(header) - PG_STARTUP_HEADER_SIZE;
		return pg_is_startup_header(header);
	}
	reader->left = pg_u32_at(header + 1) - 4;
	return is_valid_header(header, reader->is_client);
}

static void consume(struct pg_reader *reader, struct piece *piece, u64 len)
{
	reader->left -= len;
	piece_advance(piece, len);
}

static void read_string(struct pg_reader *reader, struct piece *piece)
{
	bool is_error = !reader->is_client && reader->header[0] == PG_ERROR;
	char *string = reader->strings[reader->strings_read];
	size_t limit = PG_NAME_MAX + (reader->header[0] == PG_CLOSE);
	size_t available = min(piece->len, (u64)reader->left);
	size_t len = strnlen(piece->data, available), kept = min(len, limit - reader->string_len);

	memcpy(string + reader->string_len, piece->data, kept);
	reader->string_len += kept;
	string[reader->string_len] = '\0';
	consume(reader, piece, len + (len < available));
	if (len == available)
		return;
	reader->strings_read += !is_error || string[0] == 'C' || !string[0];
	reader->string_len = 0;
}

/* A gap may hide the end of the text, so nothing after one counts as text. */
static struct slice read_text(struct pg_reader *reader, struct piece *piece)
{
	size_t available = min(piece->len, (u64)reader->left);
	struct slice text = { piece->data,
			      piece->data ? strnlen(piece->data, available) : available };

	reader->wants_text = piece->data && text.len == available;
	consume(reader, piece, text.len);
	return text;
}

static bool has_header(const struct pg_reader *reader)
{
	return reader->header_len == header_size(reader);
}

static bool wants_string(const struct pg_reader *reader)
{
	return reader->strings_read < reader->strings_wanted;
}

enum pg_event pg_read(struct pg_reader *reader, struct piece *piece, struct slice *text)
{
	while (!has_header(reader) || reader->left) {
		if (!piece->len)
			return PG_NEEDS_MORE;
		if (!piece->data &&
		    (!has_header(reader) || wants_string(reader) || piece->len > reader->left))
			return PG_LOST;
		if (!has_header(reader)) {
			if (!read_header(reader, piece))
				return PG_LOST;
		} else if (wants_string(reader)) {
			read_string(reader, piece);
		} else if (reader->wants_text) {
			*text = read_text(reader, piece);
			return PG_TEXT;
		} else {
			consume(reader, piece, min(piece->len, (u64)reader->left));
		}
	}
	reader->header_len = 0;
	return wants_string(reader) || reader->wants_text ? PG_LOST : PG_WHOLE;
}

u64 pg_skippable(const struct pg_reader *reader, bool needs_text)
{
	if (!has_header(reader) || wants_string(reader) || (reader->wants_text && needs_text))
		return 0;
	return reader->left;
}

/* Removes a string from the front of @body. Returns false if it has a control byte or no end. */
static bool skip_string(struct slice *body)
{
	for (; body->len; body->data++, body->len--) {
		u8 c = body->data[0];

		if (c < '\t' || (c > '\r' && c < ' '))
			break;
	}
	if (!body->len || body->data[0])
		return false;
	body->data++;
	body->len--;
	return true;
}

/* @body is the part of the message that can be seen, which is all of it if @is_whole. */
static bool is_plausible_body(u8 type, struct slice body, bool is_whole)
{
	bool has_kind = type == PG_CLOSE || type == PG_DESCRIBE;
	int strings = type == PG_PARSE || type == PG_BIND ? 2 : is_one_of(type, "CDEQ");

	if (has_kind && body.len && !is_one_of(body.data[0], "SP"))
		return false;
	while (strings--) {
		if (!skip_string(&body))
			return !is_whole && !body.len;
	}
	if (has_kind || type == PG_QUERY)
		return is_whole && !body.len;
	if (!is_whole)
		return true;
	if (type == PG_PARSE)
		return body.len >= 2 &&
		       body.len == 2 + 4U * ((u8)body.data[0] << 8 | (u8)body.data[1]);
	return type == PG_EXECUTE ? body.len == 4 : type != PG_BIND || body.len >= 6;
}

/* A long command in MySQL's protocol can have a length, a zero and a code that fit our header. */
static bool may_be_mysql(const u8 *header)
{
	return !header[3] && header[4] < ' ';
}

bool pg_begins_request(const struct piece *piece, bool is_known_client)
{
	const u8 *bytes = (const u8 *)piece->data;
	bool is_sure = is_known_client;

	if (!bytes || piece->len < PG_HEADER_SIZE)
		return false;
	if (!is_known_client && !postgres_begins(bytes, min(piece->len, (u64)PG_STARTUP_MAX)))
		return false;
	if (bytes[0] == PG_STARTUP)
		return !is_known_client;

	for (u64 at = 0; at + PG_HEADER_SIZE <= piece->len;) {
		const u8 *header = bytes + at;
		u64 len = pg_u32_at(header + 1) - 4ULL, seen = piece->len - at - PG_HEADER_SIZE;
		struct slice body = { piece->data + at + PG_HEADER_SIZE, min(len, seen) };

		if (!is_valid_header(header, true) ||
		    !is_plausible_body(header[0], body, len <= seen))
			return false;
		if (!at && len > seen &&
		    (seen < PARTIAL_MIN || !is_one_of(header[0], "BPQ") || may_be_mysql(header)))
			return false;
		is_sure |= is_one_of(header[0], "BPQ");
		at += PG_HEADER_SIZE + len;
	}
	return is_sure;
}

bool pg_begins_answer(const struct piece *piece)
{
	const u8 *bytes = (const u8 *)piece->data;
	int headers = 0;

	for (u64 at = 0; bytes && at + PG_HEADER_SIZE <= piece->len; headers++) {
		if (!is_valid_header(bytes + at, false))
			return false;
		at += 1ULL + pg_u32_at(bytes + at + 1);
		/* An error that ends the connection comes alone. */
		headers += at == piece->len;
	}
	return headers > 1 && is_one_of(bytes[0], "12CDENT");
}

bool pg_ends_answer(const struct piece *piece)
{
	return piece->data && piece->len > PG_HEADER_SIZE &&
	       memcmp(piece->data + piece->len - PG_HEADER_SIZE - 1, "Z\0\0\0\5", PG_HEADER_SIZE) ==
		       0;
}
