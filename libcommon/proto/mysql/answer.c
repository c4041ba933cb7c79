// SPDX-License-Identifier: MIT
/*
 * The shape of an answer depends on capabilities that were agreed at the login, which we have
 * usually not seen. Each is therefore inferred from the packet that it changes:
 *
 * - With CLIENT_DEPRECATE_EOF no EOF follows the columns, and an OK ends the rows. Both begin with
 *   0xfe, but an EOF has 5 bytes and an OK at least 7.
 * - With MariaDB's cached metadata or MySQL's optional metadata, one more byte after the count of
 *   columns says whether their definitions follow.
 */
#include "proto/mysql/answer.h"

#define TYPE_OK 0x00
#define TYPE_LOCAL_INFILE 0xfb
#define TYPE_EOF 0xfe
#define TYPE_ERROR 0xff

#define SERVER_MORE_RESULTS_EXISTS 0x08
#define SERVER_STATUS_CURSOR_EXISTS 0x40
#define SERVER_STATUS_NO_BACKSLASH_ESCAPES 0x200

#define EOF_SIZE 5
#define PREPARED_SIZE 12
#define PROGRESS_REPORT 0xffff /* MariaDB sends these in the form of an error */
#define COLUMNS_MAX 0xffff

bool packet_is_eof(const struct packet *packet)
{
	return packet_type(packet) == TYPE_EOF && packet->len == EOF_SIZE;
}

bool packet_is_error(const struct packet *packet)
{
	return packet_type(packet) == TYPE_ERROR;
}

static bool take_error(struct answer *answer, const struct packet *packet)
{
	struct fields fields = packet_fields(packet);
	u16 code = fields_int(&fields, 2);

	if (code != PROGRESS_REPORT) {
		answer->error = code;
		answer->has_rows = false;
		answer->state = ANSWER_NONE;
	}
	return code;
}

/* Reads an OK or an EOF. Returns the status flags, or -1. */
static int read_status(struct answer *answer, const struct packet *packet, u64 *changed_rows)
{
	struct fields fields = packet_fields(packet);
	int flags;

	if (packet_is_eof(packet)) {
		fields_skip(&fields, 2); /* warnings */
	} else {
		*changed_rows = fields_varint(&fields);
		fields_varint(&fields); /* the last id inserted */
	}
	flags = (int)fields_int(&fields, 2);
	if (fields.is_short)
		return -1;
	answer->has_status = true;
	answer->has_backslash_escapes = !(flags & SERVER_STATUS_NO_BACKSLASH_ESCAPES);
	return flags;
}

/* The end of an answer that has no rows. */
static bool take_status(struct answer *answer, const struct packet *packet)
{
	u64 changed_rows;

	answer->state = ANSWER_NONE;
	return (packet_type(packet) == TYPE_OK || packet_type(packet) == TYPE_EOF) &&
	       read_status(answer, packet, &changed_rows) >= 0;
}

/* A procedure may leave the cursor's flag set although the client asked for none. */
static bool opens_cursor(const struct answer *answer, int flags)
{
	return answer->may_open_cursor && flags & SERVER_STATUS_CURSOR_EXISTS;
}

/* An OK or an EOF that ends a result, or else the EOF before its rows. */
static bool take_result_status(struct answer *answer, const struct packet *packet)
{
	u64 changed_rows = 0;
	int flags = read_status(answer, packet, &changed_rows);

	if (flags < 0)
		return false;
	if (answer->state == ANSWER_FIRST_ROW && opens_cursor(answer, flags)) {
		answer->state = ANSWER_NONE;
	} else if (answer->state == ANSWER_FIRST_ROW && packet_is_eof(packet)) {
		answer->state = ANSWER_ROWS;
	} else {
		answer->rows += answer->state == ANSWER_RESULT ? changed_rows : 0;
		answer->has_rows = true;
		answer->state = (flags & SERVER_MORE_RESULTS_EXISTS) ? ANSWER_RESULT : ANSWER_NONE;
	}
	return true;
}

static bool take_result(struct answer *answer, const struct packet *packet)
{
	struct fields fields = { packet->head };
	u64 columns, has_metadata;

	if (packet_type(packet) == TYPE_OK)
		return take_result_status(answer, packet);
	if (packet_type(packet) == TYPE_LOCAL_INFILE) {
		answer->state = ANSWER_UPLOAD;
		return true;
	}
	columns = fields_varint(&fields);
	has_metadata = fields.rest.len ? fields_int(&fields, 1) : true;
	answer->definitions_left = columns;
	answer->state = has_metadata ? ANSWER_COLUMNS : ANSWER_FIRST_ROW;
	return !fields.is_short && !fields.rest.len && !packet_is_cut(packet) && columns &&
	       columns <= COLUMNS_MAX && has_metadata <= 1;
}

static bool take_prepared(struct answer *answer, const struct packet *packet)
{
	struct fields fields = packet_fields(packet);

	answer->statement_id = fields_int(&fields, 4);
	answer->definitions_left = fields_int(&fields, 2);
	answer->definitions_left += fields_int(&fields, 2);
	fields_skip(&fields, 3); /* a filler, and the warnings */
	if (fields.rest.len && !fields_int(&fields, 1))
		answer->definitions_left = 0;
	answer->state = answer->definitions_left ? ANSWER_DEFINITIONS : ANSWER_NONE;
	return packet_type(packet) == TYPE_OK && !fields.is_short &&
	       packet->len <= PREPARED_SIZE + 1;
}

static bool take_definition(struct answer *answer, const struct packet *packet,
			    enum answer_state after_last)
{
	if (!--answer->definitions_left)
		answer->state = after_last;
	return packet_type(packet) != TYPE_EOF;
}

static bool take_row(struct answer *answer, const struct packet *packet)
{
	/* A row begins with 0xfe only if its first value has 16 MB. */
	if (packet_type(packet) == TYPE_EOF && packet->len < PACKET_PART_MAX)
		return take_result_status(answer, packet);
	answer->rows++;
	answer->state = ANSWER_ROWS;
	return true;
}

bool answer_take(struct answer *answer, const struct packet *packet)
{
	answer->sequence = packet->next_sequence;
	if (packet_is_error(packet))
		return take_error(answer, packet);
	if (!packet->head.len)
		return false;
	switch (answer->state) {
	case ANSWER_STATUS:
		return take_status(answer, packet);
	case ANSWER_TEXT:
		answer->state = ANSWER_NONE;
		return true;
	case ANSWER_AUTHENTICATION:
		return packet_type(packet) != TYPE_OK || take_status(answer, packet);
	case ANSWER_PREPARED:
		return take_prepared(answer, packet);
	case ANSWER_DEFINITIONS:
		return packet_is_eof(packet) || take_definition(answer, packet, ANSWER_NONE);
	case ANSWER_RESULT:
		return take_result(answer, packet);
	case ANSWER_COLUMNS:
		return take_definition(answer, packet, ANSWER_FIRST_ROW);
	case ANSWER_FIRST_ROW:
	case ANSWER_ROWS:
		return take_row(answer, packet);
	default:
		return false;
	}
}

bool answer_take_from_client(struct answer *answer, const struct packet *packet)
{
	if (packet->sequence != answer->sequence)
		return false;
	answer->sequence = packet->next_sequence;
	if (answer->state == ANSWER_UPLOAD && !packet->len)
		answer->state = ANSWER_RESULT;
	return true;
}
