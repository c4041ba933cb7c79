// SPDX-License-Identifier: MIT
/* Recognising and reading the greeting, the login and the commands of MySQL's protocol. */
#include "proto/mysql/command.h"

#include <ctype.h>

#define CLIENT_COMPRESS 0x20
#define CLIENT_PROTOCOL_41 0x200
#define CLIENT_ZSTD_COMPRESSION_ALGORITHM 0x4000000
#define CURSOR_TYPES 0x07
#define LOGIN_MAX 0x1ffff   /* with 64 KB of connection attributes */
#define COMPRESSIBLE_MIN 50 /* a shorter packet is sent as it is */
#define GREETING_MIN 40
#define GREETING_MAX 255

#define COMMAND(code, ...) [code] = { #code, __VA_ARGS__ }

static const struct command commands[] = {
	COMMAND(COM_QUIT, ANSWER_NONE, 1, true),
	COMMAND(COM_INIT_DB, ANSWER_STATUS, 1),
	COMMAND(COM_QUERY, ANSWER_RESULT, 1),
	COMMAND(COM_FIELD_LIST, ANSWER_ROWS, 1),
	COMMAND(COM_REFRESH, ANSWER_STATUS, 2, true),
	COMMAND(COM_SHUTDOWN, ANSWER_STATUS, 1),
	COMMAND(COM_STATISTICS, ANSWER_TEXT, 1, true),
	COMMAND(COM_PROCESS_INFO, ANSWER_RESULT, 1, true),
	COMMAND(COM_PROCESS_KILL, ANSWER_STATUS, 5),
	COMMAND(COM_DEBUG, ANSWER_STATUS, 1, true),
	COMMAND(COM_PING, ANSWER_STATUS, 1, true),
	COMMAND(COM_CHANGE_USER, ANSWER_AUTHENTICATION, 3),
	COMMAND(COM_BINLOG_DUMP, ANSWER_NONE, 11, .begins_replication = true),
	COMMAND(COM_REGISTER_SLAVE, ANSWER_STATUS, 18),
	COMMAND(COM_STMT_PREPARE, ANSWER_PREPARED, 1),
	COMMAND(COM_STMT_EXECUTE, ANSWER_RESULT, 10),
	COMMAND(COM_STMT_SEND_LONG_DATA, ANSWER_NONE, 7),
	COMMAND(COM_STMT_CLOSE, ANSWER_NONE, 5, true),
	COMMAND(COM_STMT_RESET, ANSWER_STATUS, 5, true),
	COMMAND(COM_SET_OPTION, ANSWER_STATUS, 3, true),
	COMMAND(COM_STMT_FETCH, ANSWER_ROWS, 9, true),
	COMMAND(COM_BINLOG_DUMP_GTID, ANSWER_NONE, 19, .begins_replication = true),
	COMMAND(COM_RESET_CONNECTION, ANSWER_STATUS, 1, true),
};

const struct command *command_of(const struct packet *packet)
{
	static const struct command bulk = { "COM_STMT_BULK_EXECUTE", ANSWER_RESULT, 7 };
	u8 code = packet_type(packet);
	const struct command *command = code < ARRAY_SIZE(commands) ? &commands[code] : NULL;

	if (code == COM_STMT_BULK_EXECUTE)
		command = &bulk;
	if (!command || !command->name || packet->sequence || packet->len < command->min_len)
		return NULL;
	return command->is_fixed && packet->len > command->min_len ? NULL : command;
}

/* Skips a value in the binary protocol's encoding of its @type. */
static void skip_value(struct fields *fields, u8 type)
{
	/* TINY, SHORT, LONG, FLOAT, DOUBLE, LONGLONG, INT24 and YEAR. */
	static const u8 sizes[] = { [1] = 1, 2, 4, 4, 8, [8] = 8, 4, [13] = 2 };
	const u8 null_type = 6;

	if (type < ARRAY_SIZE(sizes) && sizes[type])
		fields_skip(fields, sizes[type]);
	else if (type != null_type)
		fields_skip(fields, fields_varint(fields));
}

/* Takes an attribute's type and name, and returns the type. */
static u8 read_attribute_type(struct fields *fields)
{
	u8 type = fields_int(fields, 2);

	fields_skip(fields, fields_varint(fields));
	return type;
}

/* They are a bitmap of the null ones, a flag, each one's type and name, and then the values. */
static void skip_attributes(struct fields *fields, u64 count)
{
	const char *nulls = fields->rest.data;
	struct fields types;

	fields_skip(fields, count / 8 + (count % 8 != 0));
	fields->is_short |= fields_int(fields, 1) != 1;
	types = *fields;
	for (u64 i = 0; i < count && !fields->is_short; i++)
		read_attribute_type(fields);
	for (u64 i = 0; i < count && !fields->is_short; i++) {
		u8 type = read_attribute_type(&types);

		if (!((u8)nulls[i / 8] >> i % 8 & 1))
			skip_value(fields, type);
	}
}

/*
 * With CLIENT_QUERY_ATTRIBUTES, a query begins with a count and the byte 1. No SQL begins like
 * that, so we need not have seen the login.
 */
struct slice command_sql(const struct packet *packet)
{
	struct fields fields = packet_fields(packet);
	struct slice whole = fields.rest;
	u64 count = fields_varint(&fields);

	if (packet_type(packet) != COM_QUERY)
		return whole;
	if (fields_int(&fields, 1) != 1)
		return fields.is_short && packet_is_cut(packet) ? (struct slice){} : whole;
	if (count)
		skip_attributes(&fields, count);
	return fields.is_short ? (struct slice){} : fields.rest;
}

bool command_statement_id(const struct packet *packet, u32 *id)
{
	struct fields fields = packet_fields(packet);

	*id = fields_int(&fields, 4);
	return !fields.is_short;
}

bool command_asks_for_cursor(const struct packet *packet)
{
	struct fields fields = packet_fields(packet);

	fields_skip(&fields, 4);
	return packet_type(packet) == COM_STMT_EXECUTE && fields_int(&fields, 1) & CURSOR_TYPES;
}

/* Text that begins with a keyword, a comment or a bracket. */
static bool looks_like_sql(struct slice sql)
{
	const size_t shortest = strlen("DO 1");

	if (sql.len < shortest)
		return false;
	for (size_t i = 0; i < shortest; i++)
		if (iscntrl((u8)sql.data[i]) && !isspace((u8)sql.data[i]))
			return false;
	return isalpha((u8)sql.data[0]) || isspace((u8)sql.data[0]) || strchr("(/-#{", sql.data[0]);
}

/* Whether @text, up to a NUL or its end, could be the name of a database, a table or a user. */
static bool looks_like_name(struct slice text)
{
	const size_t longest = 255;
	size_t len = text.len ? strnlen(text.data, text.len) : 0;

	for (size_t i = 0; i < len; i++)
		if (iscntrl((u8)text.data[i]))
			return false;
	return len && len <= longest;
}

/* Whether its bytes prove enough to be taken for a place to start. */
static bool is_convincing_command(const struct packet *packet)
{
	const struct command *command = command_of(packet);
	struct fields fields = packet_fields(packet);

	if (!command)
		return false;
	switch (packet_type(packet)) {
	case COM_QUERY:
	case COM_STMT_PREPARE:
		return looks_like_sql(command_sql(packet));
	case COM_INIT_DB:
		return looks_like_name(fields.rest) && !packet_is_cut(packet) &&
		       !memchr(fields.rest.data, '\0', fields.rest.len);
	case COM_FIELD_LIST:
	case COM_CHANGE_USER:
		return looks_like_name(fields.rest) && !packet_is_cut(packet) &&
		       memchr(fields.rest.data, '\0', fields.rest.len);
	case COM_PROCESS_KILL:
		return packet->len == command->min_len;
	case COM_STMT_EXECUTE:
		fields_skip(&fields, 5);
		return fields_int(&fields, 4) == 1; /* the count of iterations */
	case COM_STMT_BULK_EXECUTE:
		fields_skip(&fields, 4);
		return !(fields_int(&fields, 2) & ~0xc0) && !fields.is_short; /* its two flags */
	case COM_STMT_SEND_LONG_DATA:
		fields_skip(&fields, 4);
		return fields_int(&fields, 2) <= 0xff && !fields.is_short; /* the parameter */
	default:
		return command->is_fixed;
	}
}

/* The protocol's version, and the server's as a string that begins with a digit. */
static bool is_greeting(const struct packet *packet)
{
	struct slice version = packet_fields(packet).rest;

	return !packet->sequence && packet_type(packet) == MYSQL_VERSION &&
	       packet->len >= GREETING_MIN && packet->len <= GREETING_MAX && version.len &&
	       isdigit((u8)version.data[0]) && memchr(version.data, '\0', version.len);
}

/* Capabilities, the largest packet, a character set, 19 zeroes and MariaDB's own capabilities. */
static enum opening judge_login(const struct packet *packet)
{
	static const char zeroes[19];
	u32 capabilities = fields_int(&(struct fields){ packet->head }, 4);

	if (packet->head.len < LOGIN_FIXED_SIZE || !(capabilities & CLIENT_PROTOCOL_41) ||
	    memcmp(packet->head.data + 9, zeroes, sizeof(zeroes)) != 0)
		return OPENING_NONE;
	if (packet->len == LOGIN_FIXED_SIZE)
		return OPENING_TLS;
	if (capabilities & (CLIENT_COMPRESS | CLIENT_ZSTD_COMPRESSION_ALGORITHM))
		return OPENING_COMPRESSED;
	return OPENING_LOGIN;
}

bool may_be_login(const struct packet *packet)
{
	return may_be_opening(packet->sequence) && packet->len >= LOGIN_FIXED_SIZE &&
	       packet->len <= LOGIN_MAX;
}

bool is_compressed_header(const struct packet *packet)
{
	struct fields fields = { packet->head };
	u64 full_len = fields_int(&fields, 3);

	return !packet->sequence && packet->len > MYSQL_HEADER_SIZE &&
	       (!full_len || (full_len >= COMPRESSIBLE_MIN && full_len >= packet->len));
}

static bool is_compressed(const struct packet *packet)
{
	u8 bytes[MYSQL_SNIFF_SIZE] = { packet->len, packet->len >> 8, packet->len >> 16 };
	const size_t needed = MYSQL_SNIFF_SIZE - MYSQL_HEADER_SIZE;

	if (packet->head.len < needed)
		return false;
	memcpy(bytes + MYSQL_HEADER_SIZE, packet->head.data, needed);
	return mysql_begins_compressed(bytes);
}

enum opening opening_of(const struct packet *packet)
{
	if (packet->sequence)
		return may_be_login(packet) ? judge_login(packet) : OPENING_NONE;
	if (is_compressed(packet))
		return OPENING_COMPRESSED;
	if (is_greeting(packet))
		return OPENING_GREETING;
	return is_convincing_command(packet) ? OPENING_COMMAND : OPENING_NONE;
}
