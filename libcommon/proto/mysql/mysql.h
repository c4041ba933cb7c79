/* SPDX-License-Identifier: MIT */
/* The client/server protocol of MySQL and MariaDB. Its listener is a struct query_listener. */
#pragma once

#include "net/protocol.h"
#include "proto/db/query.h"

#define MYSQL_PIPELINE_MAX 4096 /* commands of one connection that await their answers */
#define MYSQL_PENDING_MAX 16384 /* the same for all connections */
#define MYSQL_HEAD_MAX 8192	/* of a command, within which its query attributes must end */

extern const struct protocol mysql_protocol;
