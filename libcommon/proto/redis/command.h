/* SPDX-License-Identifier: MIT */
/*
 * Reads the commands of a Redis connection, as arrays or inline, and words their statements. A
 * statement is the command's name and one "?" for all of its arguments, or when revealing, the
 * arguments up to any password.
 */
#pragma once

#include "proto/db/query.h"
#include "proto/redis/names.h"
#include "proto/redis/resp.h"

#define COMMAND_WORD_KEPT 32

/* What CLIENT REPLY asks for. */
enum reply_mode {
	REPLY_MODE_UNCHANGED,
	REPLY_MODE_ON,
	REPLY_MODE_OFF,
	REPLY_MODE_SKIP,
};

/* All zeroes expects a command. Its owner sets the first two fields for each. */
struct command {
	struct query *query; /* gets the statement, unless NULL */
	bool reveals;

	bool is_inline;
	bool is_hiding; /* the "?" has been written, or the statement was cut */
	enum reply_mode reply_mode : 8;
	unsigned int traits;
	u32 words; /* that have ended, the name included */
	struct resp_reader reader;
	struct buf argument;		  /* only while revealing */
	char name[2 * COMMAND_WORD_KEPT]; /* in capitals; empty if unknown */
	char word[COMMAND_WORD_KEPT];	  /* likewise, the start of one that may be a keyword */
	u8 word_len;

	/* Of an inline command. */
	bool in_word;
	bool after_backslash;
	char quote;
};

enum command_event {
	COMMAND_NEEDS_MORE, /* the piece is used up */
	COMMAND_WHOLE,	    /* one without words is ignored by the server */
	COMMAND_BROKEN,
};

/* Takes bytes off the front of @piece. Unless it needs more, command_reset() must come next. */
enum command_event command_read(struct command *command, struct piece *piece);

/* How many of the next bytes are not needed. */
u64 command_skippable(const struct command *command);

/* Makes it expect a new command. The query is left to its owner. */
void command_reset(struct command *command);

/* Whether @piece begins with a known command, and not with a request of HTTP. */
bool command_begins(const struct piece *piece);
