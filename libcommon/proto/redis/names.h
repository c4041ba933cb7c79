/* SPDX-License-Identifier: MIT */
/* Which words are Redis commands, and which of those need special handling. */
#pragma once

#include "util/base.h"

enum redis_trait {
	REDIS_KNOWN = 1 << 0,
	REDIS_HAS_SUBCOMMANDS = 1 << 1,
	REDIS_HOLDS_PASSWORD = 1 << 2,
	REDIS_MAY_HOLD_PASSWORD = 1 << 3, /* after a keyword, such as AUTH or requirepass */
	REDIS_SUBSCRIPTION = 1 << 4,	  /* the server confirms each of its channels */
	REDIS_WHILE_SUBSCRIBED = 1 << 5,  /* a RESP2 subscriber may send it too */
	REDIS_ANY_REPLY = 1 << 6,	  /* its reply can have any shape */
	REDIS_SETS_REPLY_MODE = 1 << 7,
	REDIS_RESETS = 1 << 8,
	REDIS_REPLICATION = 1 << 9,
};

/* @name is in capitals, as in "GET" or "CONFIG GET". Returns 0 if there is no such command. */
unsigned int redis_traits(const char *name);
