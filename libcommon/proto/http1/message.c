// SPDX-License-Identifier: MIT
/*
 * The syntax of HTTP/1.x messages.
 *
 * Strict about what decides where a message ends and lenient about the rest, since a request that
 * its server rejects is still worth showing.
 */
#include "proto/http1/message.h"

#include <ctype.h>

/* Of a longer line we keep the beginning, and the end for a request line's version. */
#define LINE_FRONT (HTTP_METHOD_MAX + 1 + HTTP_URL_MAX + 1)
#define LINE_BACK 16

_Static_assert(LINE_FRONT >= 2 * HTTP_VALUE_MAX, "a cut line must overflow a kept value");

#define VERSION_PREFIX "HTTP/1."
#define VERSION_LEN 8
#define LENGTH_MAX (1ULL << 62)

/* A binary PROXY header is two empty lines, this, two bytes, and the length of the rest. */
#define PROXY_MAGIC "\0\r\nQUIT\n"
#define PROXY_FIXED_LEN (sizeof(PROXY_MAGIC) - 1 + 4)

static struct slice after(struct slice text, size_t count)
{
	return (struct slice){ text.data + count, text.len - count };
}

static struct slice trim(struct slice text)
{
	while (text.len && isblank((u8)text.data[0]))
		text = after(text, 1);
	while (text.len && isblank((u8)text.data[text.len - 1]))
		text.len--;
	return text;
}

/* Removes from @text what precedes @separator, or all of it, and returns that. */
static struct slice split(struct slice *text, char separator)
{
	const char *at = memchr(text->data, separator, text->len);
	struct slice front = { text->data, at ? (size_t)(at - text->data) : text->len };

	*text = after(*text, front.len + !!at);
	return front;
}

static bool parse_number(struct slice text, unsigned int base, u64 *number)
{
	*number = 0;
	for (size_t i = 0; i < text.len; i++) {
		u8 c = text.data[i];

		if (!(base == 16 ? isxdigit(c) : isdigit(c)) || *number >= LENGTH_MAX / 16)
			return false;
		*number = *number * base + (isdigit(c) ? c - '0' : (c | 0x20) - 'a' + 10);
	}
	return text.len > 0;
}

static size_t token_len(struct slice text)
{
	size_t len = 0;

	while (len < text.len && text.data[len] &&
	       (isalnum((u8)text.data[len]) || strchr("!#$%&'*+-.^_`|~", text.data[len])))
		len++;
	return len;
}

/* A later minor version is read as the latest that we know (RFC 9110, 2.5). */
static const char *parse_version(const char *text)
{
	char minor = text[VERSION_LEN - 1];

	if (memcmp(text, VERSION_PREFIX, VERSION_LEN - 1) != 0 || !isdigit((u8)minor))
		return NULL;
	return minor == '0' ? "HTTP/1.0" : "HTTP/1.1";
}

static bool parse_method(struct slice line, struct message_part *part)
{
	size_t len = token_len(line);

	if (!len || len > HTTP_METHOD_MAX || len == line.len || line.data[len] != ' ')
		return false;
	part->method = (struct slice){ line.data, len };
	part->target = after(line, len + 1);
	return true;
}

static bool parse_request_line(struct slice line, struct message_part *part)
{
	struct slice *target = &part->target;

	if (!parse_method(line, part) || target->len < 2 + VERSION_LEN)
		return false;
	target->len -= 1 + VERSION_LEN;
	part->protocol = parse_version(target->data + target->len + 1);
	return part->protocol && target->data[target->len] == ' ';
}

static bool parse_status_line(struct slice line, struct message_part *part)
{
	struct slice version = split(&line, ' '), code = split(&line, ' ');
	u64 status;

	if (version.len != VERSION_LEN || code.len != 3 || !parse_number(code, 10, &status))
		return false;
	part->status = status;
	part->protocol = parse_version(version.data);
	return part->protocol && status >= 100;
}

/* Spots another protocol without waiting for a newline that it may never send. */
static bool may_be_start_line(const struct message *message)
{
	struct slice line = slice_of(&message->line);
	struct message_part part;

	if (slice_is(line, "\r"))
		return true;
	if (message->side == HTTP_RESPONSE)
		return memcmp(line.data, VERSION_PREFIX, min(line.len, VERSION_LEN - 1)) == 0;
	return parse_method(line, &part) ||
	       (line.len <= HTTP_METHOD_MAX && token_len(line) == line.len);
}

static bool is_proxy_line(const struct message *message, struct slice line)
{
	return message->is_first && slice_is(split(&line, ' '), "PROXY");
}

/* Keeps a line that has a method and a path, for message_peek_request(). */
static enum message_event on_bad_request_line(struct message *message, struct slice line)
{
	struct message_part part;

	if (!parse_method(line, &part) || !part.target.len || part.target.data[0] != '/')
		return MESSAGE_BROKEN;
	if (line.data == message->line.data)
		message->line.len = line.len;
	else
		buf_add(&message->line, line.data, line.len);
	message->state = MESSAGE_UNFRAMED;
	return message->line.failed ? MESSAGE_BROKEN : MESSAGE_MALFORMED;
}

static enum message_event on_start_line(struct message *message, struct slice line,
					struct message_part *part)
{
	/* Empty lines between messages belong to neither (RFC 9112, 2.2). */
	if (!line.len || is_proxy_line(message, line)) {
		message->bytes = 0;
		return MESSAGE_NEEDS_MORE;
	}
	if (message->side == HTTP_REQUEST && !parse_request_line(line, part))
		return on_bad_request_line(message, line);
	if (message->side == HTTP_RESPONSE && !parse_status_line(line, part))
		return MESSAGE_BROKEN;
	message->state = MESSAGE_HEADERS;
	return MESSAGE_BEGIN;
}

/* Repeats are allowed if they agree (RFC 9112, 6.3). */
static void note_length(struct message *message, struct slice list)
{
	while (list.len) {
		u64 length;

		if (!parse_number(trim(split(&list, ',')), 10, &length) ||
		    (message->has_length && length != message->remaining))
			message->bad_length = true;
		message->has_length = true;
		message->remaining = length;
	}
}

/* Only the last coding frames the body. */
static void note_codings(struct message *message, struct slice list)
{
	while (list.len) {
		struct slice coding = trim(split(&list, ','));

		if (!coding.len)
			continue;
		message->has_coding = true;
		message->chunked = slice_is(coding, "chunked");
	}
}

/* Returns whether the field is one that frames the body. */
static bool note_framing(struct message *message, const struct message_part *field)
{
	if (message->state != MESSAGE_HEADERS)
		return false;
	if (slice_is(field->name, "content-length"))
		note_length(message, field->value);
	else if (slice_is(field->name, "transfer-encoding"))
		note_codings(message, field->value);
	else if (slice_is(field->name, "upgrade"))
		message->names_h2c = slice_is(field->value, "h2c");
	else
		return false;
	return true;
}

static bool is_wanted(const strings_t *wanted, struct slice name)
{
	vec_for_each(candidate, wanted) {
		if (slice_is(name, *candidate))
			return true;
	}
	return false;
}

static enum message_event on_field(struct message *message, struct slice line,
				   const strings_t *wanted, struct message_part *part)
{
	struct buf *kept = &message->field_name;
	bool cut = line.len > LINE_FRONT, frames, given;

	line.len = min(line.len, LINE_FRONT);
	part->folded = isblank((u8)line.data[0]);
	part->name = part->folded ? (struct slice){ buf_str(kept), kept->len } : split(&line, ':');
	part->value = trim(line);

	message->has_host |= slice_is(part->name, "host");
	frames = note_framing(message, part);
	given = is_wanted(wanted, part->name);
	if (!part->folded) {
		kept->len = 0;
		if (frames || given)
			buf_add(kept, part->name.data, part->name.len);
	}
	if (frames && cut)
		return MESSAGE_BROKEN;
	return given ? MESSAGE_FIELD : MESSAGE_NEEDS_MORE;
}

/* RFC 9112, 6.3, from rule 3 on. Returns false if the body's length cannot be told. */
static bool choose_body(struct message *message)
{
	bool request = message->side == HTTP_REQUEST;

	if (message->has_coding) {
		message->state = message->chunked ? MESSAGE_CHUNK_SIZE : MESSAGE_ENDLESS_BODY;
		return message->chunked || !request;
	}
	message->state =
		message->has_length || request ? MESSAGE_COUNTED_BODY : MESSAGE_ENDLESS_BODY;
	return !message->bad_length;
}

static enum message_event on_chunk_size(struct message *message, struct slice line)
{
	if (!parse_number(trim(split(&line, ';')), 16, &message->remaining))
		return MESSAGE_BROKEN;
	message->state = message->remaining ? MESSAGE_CHUNK_DATA : MESSAGE_TRAILERS;
	message->field_name.len = 0;
	return MESSAGE_NEEDS_MORE;
}

static enum message_event on_line(struct message *message, struct slice line,
				  const strings_t *wanted, struct message_part *part)
{
	switch (message->state) {
	case MESSAGE_START_LINE:
		return on_start_line(message, line, part);
	case MESSAGE_CHUNK_SIZE:
		return on_chunk_size(message, line);
	case MESSAGE_CHUNK_END:
		message->state = MESSAGE_CHUNK_SIZE;
		return line.len ? MESSAGE_BROKEN : MESSAGE_NEEDS_MORE;
	default:
		if (line.len)
			return on_field(message, line, wanted, part);
		if (message->state == MESSAGE_TRAILERS)
			return MESSAGE_END;
		message->state = MESSAGE_AFTER_HEAD;
		return MESSAGE_HEAD;
	}
}

static void consume(struct message *message, struct piece *piece, u64 len)
{
	if (!message->bytes) {
		message->since = piece->since;
		message->start = piece->origin.time;
	}
	message->last = piece->origin.time;
	message->bytes += len;
	piece_advance(piece, len);
}

static void hold(struct buf *line, struct slice text)
{
	size_t front = line->len < LINE_FRONT ? min(text.len, LINE_FRONT - line->len) : 0;
	size_t back = min(text.len - front, LINE_BACK);

	buf_add(line, text.data, front);
	buf_add(line, text.data + text.len - back, back);
	if (line->len > LINE_FRONT + LINE_BACK) {
		memmove(line->data + LINE_FRONT, line->data + line->len - LINE_BACK, LINE_BACK);
		line->len = LINE_FRONT + LINE_BACK;
	}
}

static enum message_event read_line(struct message *message, struct piece *piece,
				    const strings_t *wanted, struct message_part *part)
{
	struct slice rest = { piece->data, piece->len }, line = split(&rest, '\n');
	bool whole = line.len < piece->len;

	consume(message, piece, line.len + whole);
	/* A long line goes this way too, so that it is cut alike however it arrives. */
	if (!whole || message->line.len || line.len > LINE_FRONT) {
		hold(&message->line, line);
		if (message->line.failed)
			return MESSAGE_BROKEN;
		line = slice_of(&message->line);
	}
	if (!whole) {
		bool foreign = message->state == MESSAGE_START_LINE && !may_be_start_line(message);

		return foreign ? MESSAGE_BROKEN : MESSAGE_NEEDS_MORE;
	}
	message->line.len = 0;
	if (line.len && line.data[line.len - 1] == '\r')
		line.len--;
	return on_line(message, line, wanted, part);
}

/* Takes a byte of a binary PROXY header, which is no part of the request after it. */
static enum message_event read_proxy_byte(struct message *message, struct piece *piece)
{
	size_t at = message->bytes;
	u8 byte = piece->data[0];

	consume(message, piece, 1);
	if (message->state == MESSAGE_PROXY_REST)
		message->remaining--;
	else if (at < sizeof(PROXY_MAGIC) - 1 && byte != (u8)PROXY_MAGIC[at])
		return MESSAGE_BROKEN;
	else if (at >= PROXY_FIXED_LEN - 2)
		message->remaining = message->remaining << 8 | byte;
	if (message->bytes >= PROXY_FIXED_LEN)
		message->state = MESSAGE_PROXY_REST;
	if (message->state == MESSAGE_PROXY_REST && !message->remaining)
		message_reset(message, message->side);
	return MESSAGE_NEEDS_MORE;
}

static enum message_event read_framing(struct message *message, struct piece *piece,
				       const strings_t *wanted, struct message_part *part)
{
	if (!piece->data)
		return MESSAGE_BROKEN;
	if (message->state == MESSAGE_UNFRAMED) {
		consume(message, piece, piece->len);
		return MESSAGE_NEEDS_MORE;
	}
	if (message->is_first && !message->bytes && !piece->data[0])
		message->state = MESSAGE_PROXY_FIXED;
	if (message->state == MESSAGE_PROXY_FIXED || message->state == MESSAGE_PROXY_REST)
		return read_proxy_byte(message, piece);
	return read_line(message, piece, wanted, part);
}

static void skip_content(struct message *message, struct piece *piece)
{
	u64 len = min(piece->len, message_skippable(message));

	consume(message, piece, len);
	if (message->state == MESSAGE_ENDLESS_BODY)
		return;
	message->remaining -= len;
	if (message->state == MESSAGE_CHUNK_DATA && !message->remaining)
		message->state = MESSAGE_CHUNK_END;
}

enum message_event message_read(struct message *message, struct piece *piece,
				const strings_t *wanted, struct message_part *part)
{
	enum message_event event = MESSAGE_NEEDS_MORE;

	if (message->state == MESSAGE_AFTER_HEAD && !choose_body(message))
		return MESSAGE_BROKEN;
	while (event == MESSAGE_NEEDS_MORE) {
		if (message->state == MESSAGE_COUNTED_BODY && !message->remaining)
			return MESSAGE_END;
		if (!piece->len)
			break;
		if (message_skippable(message) && piece->len != PIECE_LEN_UNKNOWN)
			skip_content(message, piece);
		else
			event = read_framing(message, piece, wanted, part);
	}
	return event;
}

void message_omit_body(struct message *message)
{
	message->state = MESSAGE_COUNTED_BODY;
	message->remaining = 0;
}

bool message_peek_request(const struct message *message, struct message_part *part)
{
	struct slice line = { message->line.data, min(message->line.len, LINE_FRONT) };
	const char *version;

	part->is_partial = message->state == MESSAGE_START_LINE;
	if ((!part->is_partial && message->state != MESSAGE_UNFRAMED) || !parse_method(line, part))
		return false;
	line = part->target;
	version = memmem(line.data, line.len, " HTTP/", strlen(" HTTP/"));
	if (part->is_partial)
		part->target = split(&line, ' ');
	else if (version)
		part->target.len = version - line.data;
	part->protocol = NULL;
	return true;
}

u64 message_skippable(const struct message *message)
{
	switch (message->state) {
	case MESSAGE_COUNTED_BODY:
	case MESSAGE_CHUNK_DATA:
		return message->remaining;
	case MESSAGE_ENDLESS_BODY:
		return LENGTH_MAX;
	default:
		return 0;
	}
}

void message_reset(struct message *message, enum http_side side)
{
	buf_free(&message->line);
	buf_free(&message->field_name);
	*message = (struct message){ .side = side };
}
