/* SPDX-License-Identifier: MIT */
/* The packets that begin an exchange in MySQL's protocol: the greeting, the login, and commands. */
#pragma once

#include "proto/mysql/answer.h"

#define LAST_PREPARED 0xffffffffU /* in MariaDB, the id of the statement that was prepared last */
#define LOGIN_FIXED_SIZE 32	  /* a request for TLS is this much of a login */

struct command {
	const char *name;
	enum answer_state answer; /* what the server sends first */
	u8 min_len;		  /* of the payload */
	bool is_fixed;		  /* it is never longer */
	bool begins_replication;
};

/* NULL unless @packet is a known command with a possible length. */
const struct command *command_of(const struct packet *packet);

static inline bool command_has_sql(const struct packet *packet)
{
	return packet_type(packet) == COM_QUERY || packet_type(packet) == COM_STMT_PREPARE;
}

/* The SQL in such a command's head. Its data is NULL if query attributes go on beyond the head. */
struct slice command_sql(const struct packet *packet);

/* The id in a command that works on a prepared statement. Returns false if a gap hid it. */
bool command_statement_id(const struct packet *packet, u32 *id);

bool command_asks_for_cursor(const struct packet *packet);

/* What a packet is, judged strictly and by itself, for when our place in the stream is unknown. */
enum opening {
	OPENING_NONE,
	OPENING_GREETING,
	OPENING_TLS, /* the client asks for it, instead of logging in */
	OPENING_LOGIN,
	OPENING_COMMAND,
	OPENING_COMPRESSED, /* a command, or a login that asks for compression */
};

enum opening opening_of(const struct packet *packet);

/* A login has the number 1, or 2 when it follows a request for TLS. */
static inline bool may_be_opening(u8 sequence)
{
	return sequence <= 2;
}

/* These two judge a header that was read by itself. */
bool may_be_login(const struct packet *packet);
bool is_compressed_header(const struct packet *packet);
