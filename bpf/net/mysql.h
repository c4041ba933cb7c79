/* SPDX-License-Identifier: MIT */
/*
 * The first bytes of a conversation in MySQL's protocol, which both the kernel and user space look
 * for. A packet is a 3-byte length, a sequence number and a payload. The number is 0 in the
 * server's greeting and in each command.
 */
#pragma once

#include "bpf/include/shared.h"

#define MYSQL_HEADER_SIZE 4
#define MYSQL_COMPRESSED_HEADER_SIZE 7 /* the same, and the length once decompressed or 0 */
#define MYSQL_SNIFF_SIZE 9
#define MYSQL_VERSION 10 /* the first byte of a greeting */

enum mysql_command {
	COM_QUIT = 0x01,
	COM_INIT_DB,
	COM_QUERY,
	COM_FIELD_LIST,
	COM_REFRESH = 0x07,
	COM_SHUTDOWN,
	COM_STATISTICS,
	COM_PROCESS_INFO,
	COM_PROCESS_KILL = 0x0c,
	COM_DEBUG,
	COM_PING,
	COM_CHANGE_USER = 0x11,
	COM_BINLOG_DUMP,
	COM_REGISTER_SLAVE = 0x15,
	COM_STMT_PREPARE,
	COM_STMT_EXECUTE,
	COM_STMT_SEND_LONG_DATA,
	COM_STMT_CLOSE,
	COM_STMT_RESET,
	COM_SET_OPTION,
	COM_STMT_FETCH,
	COM_BINLOG_DUMP_GTID = 0x1e,
	COM_RESET_CONNECTION,
	COM_STMT_BULK_EXECUTE = 0xfa, /* MariaDB's */
};

static inline __u32 mysql_length_at(const __u8 *bytes)
{
	return bytes[0] | bytes[1] << 8 | bytes[2] << 16;
}

/* Whether MYSQL_SNIFF_SIZE bytes begin a command of the compressed protocol. */
static inline bool mysql_begins_compressed(const __u8 *bytes)
{
	__u32 inner_len = bytes[7] | bytes[8] << 8;

	if (bytes[3])
		return false;
	/* A short packet is wrapped as it is. */
	if (!mysql_length_at(bytes + MYSQL_HEADER_SIZE))
		return inner_len && mysql_length_at(bytes) == inner_len + MYSQL_HEADER_SIZE;
	/* The magic numbers of zlib and zstd. */
	return (bytes[7] == 0x78 && bytes[8] == 0x9c) || (bytes[7] == 0x28 && bytes[8] == 0xb5);
}

/* Whether @len bytes, MYSQL_SNIFF_SIZE at most, may begin a greeting or a command. */
static inline bool mysql_may_begin(const __u8 *bytes, __u32 len)
{
	if (len < MYSQL_HEADER_SIZE || bytes[3] || !mysql_length_at(bytes))
		return false;
	/* Servers read a header by itself. */
	if (len == MYSQL_HEADER_SIZE || len == MYSQL_COMPRESSED_HEADER_SIZE)
		return true;
	return (bytes[4] >= COM_QUIT && bytes[4] <= COM_RESET_CONNECTION) ||
	       bytes[4] == COM_STMT_BULK_EXECUTE ||
	       (len == MYSQL_SNIFF_SIZE && mysql_begins_compressed(bytes));
}
