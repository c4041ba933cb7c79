// SPDX-License-Identifier: MIT
/*
 * Pairs the commands of a MySQL connection with their answers, which come in the same order.
 *
 * When our place in the stream is unknown, we wait for a turn (a change of direction) and guess
 * that a packet begins there. If that packet is a greeting, a login or a command, it tells which
 * side is the client. The guess is confirmed by the first complete answer.
 */
#include "proto/mysql/mysql.h"

#include <stdio.h>
#include <stdlib.h>

#include "proto/db/pairing.h"
#include "proto/db/prepared.h"
#include "proto/db/sql.h"
#include "proto/mysql/command.h"

#define PROTOCOL_NAME "mysql"
#define FAILED_GUESSES_MAX 64 /* after which a stream that never made sense is dropped */
#define SPLIT_PIECE_MIN 1024  /* a shorter piece is expected to hold whole packets */

enum sync {
	SEEKING,  /* waiting for a turn */
	GUESSING, /* reading the first packet after it */
	IN_DOUBT, /* that packet made sense, but has had no answer */
	SURE,
	FINISHED,
};

/* A command or a login that awaits its answer. */
struct request {
	struct request *next;
	struct query *query; /* NULL for a login */
	struct answer answer;
	u8 command;
	bool is_opened; /* the listener knows of it; a prepare is announced only if it fails */
};

struct mysql {
	struct query_listener *listener;
	void *owner;
	struct packet_reader readers[2];
	struct request *oldest, *newest;
	struct prepared_table prepared;
	struct pairing pairing;
	struct sql_lexer *lexer; /* while a command's SQL goes on beyond its head */

	/* Of the piece in which the client's current packet began. */
	struct origin origin;
	u64 since;

	u32 depth; /* of the queue of requests */
	enum sync sync;
	enum direction client; /* the direction of the client's bytes */
	enum direction latest;
	enum sql_backslash backslash;
	u8 failed_guesses;
	u8 eof_sequence; /* see is_trailing_eof() */
	bool may_get_eof;
	bool is_fed;
	bool is_joined_at_answer;
	bool is_proven; /* it has been SURE, so @client is right */
};

static const struct slice gap = { NULL, 1 };
static size_t pending_in_all;

static void open_query(struct mysql *conn, struct request *request)
{
	request->is_opened = true;
	conn->listener->opened(conn->listener, conn->owner, request->query);
}

static void remove_oldest(struct mysql *conn)
{
	struct request *request = conn->oldest;

	conn->oldest = request->next;
	conn->depth--;
	pending_in_all--;
	if (request->query)
		query_free(request->query);
	free(request);
}

static void end_oldest(struct mysql *conn, enum outcome outcome, u64 time)
{
	struct query *query = conn->oldest->query;

	if (conn->oldest->is_opened) {
		query->operation.outcome = outcome;
		query->operation.end = time;
		conn->listener->ended(conn->listener, conn->owner, query);
	}
	remove_oldest(conn);
}

static void reset_reader(struct mysql *conn, enum direction direction)
{
	packet_reset(&conn->readers[direction]);
	if (direction != conn->client || !conn->lexer)
		return;
	sql_free(conn->lexer);
	free(conn->lexer);
	conn->lexer = NULL;
}

/* Forgets what is under way. */
static void drop_all(struct mysql *conn)
{
	for (; conn->oldest; remove_oldest(conn)) {
		if (conn->oldest->is_opened)
			conn->listener->dropped(conn->listener, conn->owner, conn->oldest->query);
	}
	reset_reader(conn, DIR_IN);
	reset_reader(conn, DIR_OUT);
	pairing_reset(&conn->pairing);
}

static void lose_place(struct mysql *conn)
{
	const u32 last = LAST_PREPARED;

	conn->listener->breaks += conn->sync == SURE || (conn->sync == IN_DOUBT && conn->is_proven);
	drop_all(conn);
	prepared_remove(&conn->prepared, &last, sizeof(last));
	conn->backslash = SQL_BACKSLASH_UNKNOWN;
	conn->may_get_eof = false;
	conn->failed_guesses += !conn->is_proven;
	conn->sync = conn->failed_guesses < FAILED_GUESSES_MAX ? SEEKING : FINISHED;
}

static void be_sure(struct mysql *conn)
{
	conn->sync = SURE;
	conn->is_proven = true;
}

/* Queues a request whose packet is @packet. Returns NULL if there is no room. */
static struct request *add_request(struct mysql *conn, const struct packet *packet,
				   enum answer_state first)
{
	bool has_room = conn->depth < MYSQL_PIPELINE_MAX && pending_in_all < MYSQL_PENDING_MAX;
	struct request *request = has_room ? malloc(sizeof(*request)) : NULL;

	if (!request)
		return NULL;
	*request = (struct request){ .answer = { first, .sequence = packet->next_sequence } };
	*(conn->oldest ? &conn->newest->next : &conn->oldest) = request;
	conn->newest = request;
	conn->depth++;
	pending_in_all++;
	return request;
}

static void begin_sql(const struct mysql *conn, struct sql_lexer *lexer,
		      const struct packet *packet)
{
	struct slice sql = command_sql(packet);

	sql_begin(lexer, SQL_MYSQL, conn->backslash, conn->listener->reveals);
	sql_feed(lexer, sql.data ? sql : gap);
}

static void name_by_sql(struct mysql *conn, struct query *query, const struct packet *packet)
{
	struct sql_lexer lexer;

	if (!conn->lexer)
		begin_sql(conn, &lexer, packet);
	sql_end_into(conn->lexer ?: &lexer, query);
}

static void name_by_id(struct mysql *conn, struct query *query, const struct packet *packet)
{
	u32 id;

	if (!command_statement_id(packet, &id))
		return;
	if (packet_type(packet) == COM_STMT_FETCH)
		buf_puts(&query->statement, "(fetch) ");
	if (!prepared_describe(&conn->prepared, &id, sizeof(id), query))
		buf_printf(&query->statement, "(prepared statement %lld)",
			   id == LAST_PREPARED ? -1LL : id);
}

static void name_query(struct mysql *conn, struct query *query, const struct packet *packet)
{
	const u32 last = LAST_PREPARED;

	switch (packet_type(packet)) {
	case COM_QUERY:
		name_by_sql(conn, query, packet);
		break;
	case COM_STMT_PREPARE:
		name_by_sql(conn, query, packet);
		/* The client may execute it without waiting for its id. */
		prepared_add(&conn->prepared, &last, sizeof(last), query);
		break;
	case COM_STMT_EXECUTE:
	case COM_STMT_BULK_EXECUTE:
	case COM_STMT_FETCH:
		name_by_id(conn, query, packet);
		break;
	default:
		buf_puts(&query->statement, command_of(packet)->name);
	}
}

/* Queues a request with a query that has no statement yet. Returns NULL if there is no room. */
static struct request *add_query(struct mysql *conn, const struct packet *packet,
				 enum answer_state first)
{
	enum role role = conn->client == DIR_IN ? ROLE_SERVER : ROLE_CLIENT;
	struct request *request = add_request(conn, packet, first);
	struct query *query = request ? query_new(PROTOCOL_NAME, role, &conn->pairing) : NULL;

	if (!query)
		return NULL;
	query->operation.origin = conn->origin;
	operation_set_start(&query->operation, role, conn->since, conn->origin.time);
	request->query = query;
	request->command = packet_type(packet);
	request->answer.may_open_cursor = command_asks_for_cursor(packet);
	return request;
}

/* This and the other take_ functions return false if we have lost our place. */
static bool take_command(struct mysql *conn, const struct packet *packet)
{
	const struct command *command = command_of(packet);
	struct request *request;
	u32 id;

	if (!command)
		return false;
	if (command->begins_replication)
		conn->sync = FINISHED;
	if (packet_type(packet) == COM_STMT_CLOSE && command_statement_id(packet, &id))
		prepared_remove(&conn->prepared, &id, sizeof(id));
	if (command->answer == ANSWER_NONE)
		return true;
	request = add_query(conn, packet, command->answer);
	if (!request)
		return false;
	name_query(conn, request->query, packet);
	if (request->command != COM_STMT_PREPARE)
		open_query(conn, request);
	return true;
}

static bool finish_compressed(struct mysql *conn)
{
	conn->listener->compressed++;
	conn->sync = FINISHED;
	return true;
}

/* The client's first packet. */
static bool take_login(struct mysql *conn, const struct packet *packet)
{
	switch (opening_of(packet)) {
	case OPENING_LOGIN:
		be_sure(conn);
		return add_request(conn, packet, ANSWER_AUTHENTICATION);
	case OPENING_COMPRESSED:
		return finish_compressed(conn);
	case OPENING_TLS:
		/* Its clear text will be another stream. */
		conn->sync = FINISHED;
		return true;
	default:
		return false;
	}
}

static bool take_from_client(struct mysql *conn, const struct packet *packet)
{
	if (conn->oldest && answer_awaits_client(&conn->oldest->answer, packet->sequence))
		return answer_take_from_client(&conn->oldest->answer, packet);
	if (packet->sequence)
		return !conn->oldest && take_login(conn, packet);
	return take_command(conn, packet);
}

static void set_result(struct query *query, const struct answer *answer)
{
	char code[sizeof("65535")] = QUERY_OK;

	if (answer->error)
		snprintf(code, sizeof(code), "%u", answer->error);
	query_set_status(query, (struct slice){ code, strlen(code) });
	query->rows = answer->rows;
	query->has_rows = answer->has_rows;
}

static void complete_oldest(struct mysql *conn, u64 time)
{
	struct request *request = conn->oldest;
	const struct answer *answer = &request->answer;

	be_sure(conn);
	if (answer->has_status)
		conn->backslash =
			answer->has_backslash_escapes ? SQL_BACKSLASH_ESCAPES : SQL_BACKSLASH_PLAIN;
	if (answer->error) {
		if (request->query && !request->is_opened)
			open_query(conn, request);
	} else if (request->command == COM_STMT_PREPARE) {
		prepared_add(&conn->prepared, &answer->statement_id, sizeof(answer->statement_id),
			     request->query);
		conn->may_get_eof = true;
		conn->eof_sequence = answer->sequence;
	} else if (request->command == COM_RESET_CONNECTION ||
		   request->command == COM_CHANGE_USER) {
		prepared_free(&conn->prepared);
	}
	if (request->query)
		set_result(request->query, answer);
	end_oldest(conn, OUTCOME_COMPLETE, time);
}

/*
 * Whether @packet is the EOF after a prepared statement's definitions. Nothing before it tells
 * whether it will come, so the prepare has been completed without it.
 */
static bool is_trailing_eof(struct mysql *conn, const struct packet *packet)
{
	conn->may_get_eof &= packet_is_eof(packet) && packet->sequence == conn->eof_sequence++;
	return conn->may_get_eof;
}

/*
 * An error that no command awaits. The server says why it closes the connection: it has been idle,
 * or the command that is still arriving is too large.
 */
static bool take_parting_error(struct mysql *conn, const struct packet *error, u64 time)
{
	const struct packet *packet = &conn->readers[conn->client].packet;
	struct request *request;

	if (!packet->len || packet->sequence) {
		/* The first packet of an answer has the number 1, and a farewell does not. */
		if (error->sequence == 1 && !conn->pairing.is_sure)
			pairing_note_stray(&conn->pairing);
		return true;
	}
	request = add_query(conn, packet, ANSWER_STATUS);
	if (!request || !answer_take(&request->answer, error) || !request->answer.error)
		return false;
	/* The server may have read no more than the header. */
	if (conn->lexer) {
		sql_feed(conn->lexer, gap);
		sql_end_into(conn->lexer, request->query);
	}
	complete_oldest(conn, time);
	conn->sync = FINISHED;
	return true;
}

static bool take_from_server(struct mysql *conn, const struct packet *packet, u64 time)
{
	if (is_trailing_eof(conn, packet))
		return true;
	if (!conn->oldest && packet_is_error(packet))
		return take_parting_error(conn, packet, time);
	if (!conn->oldest) {
		conn->listener->unpaired++;
		pairing_note_stray(&conn->pairing);
		return false;
	}
	/* An error that closes the connection can have any number. */
	if (packet->sequence != conn->oldest->answer.sequence &&
	    !(conn->sync == SURE && packet_is_error(packet)))
		return false;
	if (!answer_take(&conn->oldest->answer, packet))
		return false;
	if (conn->oldest->answer.state == ANSWER_NONE)
		complete_oldest(conn, time);
	return true;
}

/* Checks a guess once the packet's head is complete. */
static bool is_good_guess(struct mysql *conn, const struct packet *packet)
{
	enum opening opening = opening_of(packet);

	if (opening == OPENING_NONE || (conn->is_proven && opening != OPENING_COMMAND))
		return false;
	conn->sync = IN_DOUBT;
	if (opening == OPENING_COMPRESSED)
		finish_compressed(conn);
	if (opening == OPENING_GREETING)
		conn->client = !conn->client;
	return true;
}

static bool take_packet(struct mysql *conn, const struct piece *piece)
{
	const struct packet *packet = &conn->readers[piece->direction].packet;
	bool is_from_client = piece->direction == conn->client;

	if (conn->sync == GUESSING) {
		if (!is_good_guess(conn, packet))
			return false;
		if (conn->sync == FINISHED || piece->direction != conn->client)
			return true;
	}
	return is_from_client ? take_from_client(conn, packet) :
				take_from_server(conn, packet, piece->origin.time);
}

/* Takes what follows the head of a long command, or a gap in it. Only SQL is of use. */
static bool take_tail(struct mysql *conn)
{
	struct packet_reader *reader = &conn->readers[conn->client];
	const struct packet *packet = &reader->packet;

	if (conn->sync == GUESSING && opening_of(packet) == OPENING_COMMAND)
		conn->sync = IN_DOUBT;
	if (conn->sync != GUESSING && command_has_sql(packet) && !conn->lexer) {
		conn->lexer = malloc(sizeof(*conn->lexer));
		if (!conn->lexer)
			return false;
		begin_sql(conn, conn->lexer, packet);
	}
	if (conn->lexer)
		sql_feed(conn->lexer, reader->tail);
	reader->wants_tail = conn->lexer && !sql_is_done(conn->lexer);
	return true;
}

/* Decides from a packet's header how much of it to read. */
static bool take_header(struct mysql *conn, const struct piece *piece)
{
	struct packet_reader *reader = &conn->readers[piece->direction];
	const struct answer *answer = conn->oldest ? &conn->oldest->answer : NULL;
	u8 sequence = reader->packet.sequence;

	if (piece->direction != conn->client) {
		reader->wanted = ANSWER_HEAD_MAX;
		return conn->sync == SURE || (answer && sequence == answer->sequence);
	}
	/* A file's contents and authentication data are not read. */
	if (answer && answer_awaits_client(answer, sequence))
		return true;
	reader->wanted = sequence ? LOGIN_FIXED_SIZE : MYSQL_HEAD_MAX;
	reader->wants_tail = !sequence;
	return may_be_opening(sequence);
}

/* Returns false if we have lost our place. */
static bool follow(struct mysql *conn, struct piece piece)
{
	struct packet_reader *reader = &conn->readers[piece.direction];
	bool is_in_place = true;

	while (is_in_place && conn->sync != FINISHED) {
		if (piece.direction == conn->client && !packet_is_under_way(reader)) {
			conn->origin = piece.origin;
			conn->since = piece.since;
		}
		switch (packet_read(reader, &piece)) {
		case PACKET_NEEDS_MORE:
			return true;
		case PACKET_BEGAN:
			is_in_place = take_header(conn, &piece);
			break;
		case PACKET_TAIL:
			is_in_place = take_tail(conn);
			break;
		case PACKET_ENDED:
			is_in_place = take_packet(conn, &piece);
			reset_reader(conn, piece.direction);
			break;
		case PACKET_BROKEN:
			return false;
		}
	}
	return is_in_place;
}

/* The packet at the front of @bytes, which must hold its header, as far as they go. */
static struct packet packet_at(struct slice bytes)
{
	u32 len = mysql_length_at((const u8 *)bytes.data);
	size_t seen = min(bytes.len - MYSQL_HEADER_SIZE, (size_t)len);

	return (struct packet){ { bytes.data + MYSQL_HEADER_SIZE, seen }, len, bytes.data[3] };
}

/* Whether @piece is an OK or an error, or begins with a count of columns and their definitions. */
static bool begins_answer(const struct piece *piece)
{
	const u32 status_min = 7, count_max = 4;
	struct packet packet;
	u64 size;

	if (!piece->data || piece->len <= MYSQL_HEADER_SIZE)
		return false;
	packet = packet_at((struct slice){ piece->data, piece->len });
	size = MYSQL_HEADER_SIZE + packet.len;
	if (packet.sequence != 1 || !packet.len)
		return false;
	if (!packet_type(&packet) || packet_is_error(&packet))
		return packet.len >= status_min && piece->len == size;
	return packet.len <= count_max && piece->len > size + MYSQL_HEADER_SIZE &&
	       piece->data[size + MYSQL_HEADER_SIZE - 1] == 2;
}

static void add_missed_query(struct mysql *conn, const struct piece *answer)
{
	struct request *request;

	conn->client = !answer->direction;
	request = add_query(conn, &(struct packet){ .next_sequence = 1 }, ANSWER_RESULT);
	if (!request) {
		lose_place(conn);
		return;
	}
	request->query->operation.origin = answer->origin;
	conn->sync = IN_DOUBT;
	open_query(conn, request);
}

static bool mysql_feed(void *parser, const struct piece *piece)
{
	struct mysql *conn = parser;
	bool is_turn = !conn->is_fed || piece->direction != conn->latest;
	bool was_followed =
		conn->sync == SURE || (conn->sync == IN_DOUBT && piece->direction == conn->client);

	if (!piece->len || conn->sync == FINISHED)
		return conn->sync != FINISHED;
	if (!conn->is_fed && conn->is_joined_at_answer && begins_answer(piece))
		add_missed_query(conn, piece);
	conn->is_fed = true;
	conn->latest = piece->direction;
	if (conn->sync != SEEKING && ((conn->sync == GUESSING && is_turn) || !follow(conn, *piece)))
		lose_place(conn);
	/* Bytes that are no answer to a doubtful command may be the real command. */
	if (conn->sync == SEEKING && is_turn && !was_followed &&
	    (!conn->is_proven || piece->direction == conn->client)) {
		conn->sync = GUESSING;
		conn->client = piece->direction;
		if (!follow(conn, *piece))
			lose_place(conn);
	}
	return conn->sync != FINISHED;
}

static void mysql_end(void *parser, enum direction direction, bool clean __maybe_unused, u64 time)
{
	struct mysql *conn = parser;

	/* A client may shut its half and still be answered. */
	if (direction == conn->client)
		return;
	pairing_close(&conn->pairing);
	while (conn->oldest && (conn->is_proven || conn->oldest->command == COM_QUERY))
		end_oldest(conn, OUTCOME_ABORTED, time);
}

static u64 mysql_skippable(const void *parser, enum direction direction)
{
	const struct mysql *conn = parser;

	return conn->sync == SURE ? packet_skippable(&conn->readers[direction]) : 0;
}

static bool mysql_busy(const void *parser)
{
	const struct mysql *conn = parser;

	return conn->oldest && conn->oldest->query;
}

/* Whether @bytes are commands and nothing else. */
static bool are_commands(struct slice bytes)
{
	struct fields fields = { bytes };

	while (fields.rest.len > MYSQL_HEADER_SIZE) {
		struct packet packet = packet_at(fields.rest);

		if (!command_of(&packet))
			return false;
		fields_skip(&fields, MYSQL_HEADER_SIZE + packet.len);
	}
	return (!fields.rest.len && !fields.is_short) || bytes.len >= SPLIT_PIECE_MIN;
}

static bool mysql_claims(const struct piece *first)
{
	const struct slice bytes = { first->data, first->len };
	struct packet packet;

	if (!bytes.data || bytes.len < MYSQL_HEADER_SIZE)
		return false;
	packet = packet_at(bytes);
	/* Servers read a header by itself. Inside TLS, the first is that of the login. */
	if (bytes.len == MYSQL_HEADER_SIZE)
		return packet.sequence ? may_be_login(&packet) : packet.len;
	if (bytes.len == MYSQL_COMPRESSED_HEADER_SIZE && is_compressed_header(&packet))
		return true;
	switch (opening_of(&packet)) {
	case OPENING_NONE:
		return false;
	case OPENING_COMMAND:
		return are_commands(bytes);
	default:
		return true;
	}
}

static void *mysql_open(void *listener, void *owner, enum join join)
{
	struct mysql *conn = calloc(1, sizeof(*conn));

	if (conn)
		*conn = (struct mysql){ listener, owner, .pairing = pairing_after(join),
					.is_joined_at_answer = join == JOIN_AT_ANSWER };
	return conn;
}

static void mysql_free(void *parser)
{
	struct mysql *conn = parser;

	drop_all(conn);
	prepared_free(&conn->prepared);
	free(conn);
}

const struct protocol mysql_protocol = {
	.claims = mysql_claims,
	.claims_answer = begins_answer,
	.open = mysql_open,
	.feed = mysql_feed,
	.end = mysql_end,
	.skippable = mysql_skippable,
	.busy = mysql_busy,
	.free = mysql_free,
};
