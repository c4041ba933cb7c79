/* SPDX-License-Identifier: MIT */
/* Follows a MySQL server's answer to one command, packet by packet, to find its end and result. */
#pragma once

#include "proto/mysql/packet.h"

#define ANSWER_HEAD_MAX 24 /* enough of any packet for answer_take() */

/* What comes next. */
enum answer_state {
	ANSWER_NONE,	       /* nothing: the answer is complete */
	ANSWER_STATUS,	       /* OK or EOF */
	ANSWER_TEXT,	       /* one packet of any kind */
	ANSWER_AUTHENTICATION, /* packets in both directions, until an OK */
	ANSWER_PREPARED,       /* a prepared statement's id */
	ANSWER_DEFINITIONS,    /* of that statement's parameters and columns */
	ANSWER_RESULT,	       /* OK, a count of columns, or a request for a file */
	ANSWER_UPLOAD,	       /* that file, from the client, until an empty packet */
	ANSWER_COLUMNS,
	ANSWER_FIRST_ROW, /* or the EOF that may follow the columns */
	ANSWER_ROWS,
};

struct answer {
	enum answer_state state;
	u32 definitions_left;
	u64 rows;
	u32 statement_id; /* that a prepare was given */
	u16 error;	  /* the server's code, or 0 */
	u8 sequence;	  /* of the next packet; the caller checks it for the server's */
	bool has_rows;
	bool may_open_cursor;
	bool has_status;
	bool has_backslash_escapes; /* in the session's strings, if @has_status */
};

/* These take a packet of the server or of the client, and return false if it makes no sense. */
bool answer_take(struct answer *answer, const struct packet *packet);
bool answer_take_from_client(struct answer *answer, const struct packet *packet);

/* Whether the client's packet with this number is part of the answer, and no new command. */
static inline bool answer_awaits_client(const struct answer *answer, u8 sequence)
{
	return answer->state == ANSWER_UPLOAD ||
	       (answer->state == ANSWER_AUTHENTICATION && sequence);
}

/* An EOF packet in the form that CLIENT_DEPRECATE_EOF abolishes. */
bool packet_is_eof(const struct packet *packet);
bool packet_is_error(const struct packet *packet);
