// SPDX-License-Identifier: MIT
/*
 * Follows a PostgreSQL connection. The server answers messages in order, so each one that expects
 * an answer waits in a queue, as a "request". A Parse, Bind and Execute that follow each other for
 * one statement make a single request.
 *
 * A query is a Query message, however many statements it holds; an Execute; a FunctionCall; or a
 * Parse or Bind that fails. After an error in the extended protocol the server discards messages
 * up to the next Sync, and the Executes among them are reported as aborted.
 */
#include "proto/postgres/postgres.h"

#include <stdlib.h>

#include "proto/db/pairing.h"
#include "proto/db/prepared.h"
#include "proto/db/sql.h"
#include "proto/postgres/message.h"

/* Deep pipelines share this much memory. Any connection may have a few requests beyond it. */
#define PIPELINE_BYTES (8 << 20)
#define FEW_REQUESTS 8

/* A connection with this many useless pieces and no answer speaks something else. */
#define MISSES_MAX 1024

/* The answers that a request still expects, in the order in which they come. */
enum awaits {
	AWAITS_PARSE = 1,
	AWAITS_BIND = 2,
	AWAITS_RESULT = 4, /* of an Execute */
	AWAITS_READY = 8,
};

/* As Close names them. */
enum object_kind {
	STATEMENT = 'S',
	PORTAL = 'P', /* a statement that has been bound to its values */
};

struct request {
	struct request *next;
	struct query *query; /* NULL for a Sync or a StartupMessage */
	u64 data_rows;	     /* since the last CommandComplete */
	u64 failed_at;
	u32 size; /* as charged to pipeline_bytes */
	u8 type;  /* of its latest message */
	u8 awaits;
	bool is_opened;
	bool has_failed;
	bool was_missed;   /* it was read before the run, so its messages are unknown */
	bool follows_copy; /* a Sync that comes after the end of COPY's data */
	char statement[PG_NAME_MAX + 1];
	char portal[PG_NAME_MAX + 1];
};

enum phase {
	SEARCHING, /* for the start of a request */
	FOLLOWING,
	NEGOTIATING, /* the client has asked for encryption, and the answer is a single byte */
	OPAQUE,	     /* encrypted, or only for a CancelRequest */
};

struct postgres {
	struct query_listener *listener;
	void *owner;
	/* By direction, and only while a message is under way: idle connections stay small. */
	struct pg_reader *readers[2];
	struct pairing pairing;
	struct sql_lexer *lexer; /* while a statement is being read */
	struct prepared_table prepared;
	struct request *first, *last;
	u32 depth;
	u32 misses;
	u64 active_at;
	enum phase phase : 8;
	enum direction requests : 8; /* the way that they go */
	enum sql_backslash backslash : 8;
	u8 previous_type; /* of the client's last message */
	bool is_proven;	  /* an answer has met its request */
	bool may_extend;  /* the next Bind or Execute may belong to @last */
	bool is_running;  /* a query may have changed a setting that is not yet reported */
	bool is_discarding;
	bool is_copying_in;
	bool has_pipelined; /* it has sent a request without waiting for ReadyForQuery */
	bool has_deallocated;
	bool is_joined_at_answer; /* until it is fed */
};

static size_t pipeline_bytes;

static const struct pg_reader *from_client(const struct postgres *conn)
{
	return conn->readers[conn->requests];
}

static const struct pg_reader *from_server(const struct postgres *conn)
{
	return conn->readers[!conn->requests];
}

/* Prepared statements and portals */

struct key {
	char bytes[1 + PG_NAME_MAX];
	size_t len;
};

static struct key key_of(char kind, const char *name)
{
	struct key key = { { kind }, 1 + strlen(name) };

	memcpy(key.bytes + 1, name, key.len - 1);
	return key;
}

static void remember(struct postgres *conn, char kind, const char *name, const struct query *query)
{
	struct key key = key_of(kind, name);

	prepared_add(&conn->prepared, key.bytes, key.len, query);
}

static void forget(struct postgres *conn, char kind, const char *name)
{
	struct key key = key_of(kind, name);

	prepared_remove(&conn->prepared, key.bytes, key.len);
}

static void describe(struct postgres *conn, char kind, const char *name, struct query *query)
{
	const char *noun = kind == STATEMENT ? "prepared statement" : "portal";
	struct key key = key_of(kind, name);

	if (prepared_describe(&conn->prepared, key.bytes, key.len, query))
		return;
	if (*name)
		buf_printf(&query->statement, "(%s %s)", noun, name);
	else
		buf_printf(&query->statement, "(unnamed %s)", noun);
}

/* The queue of requests */

/* Adds a request for the client's current message, if any. Returns NULL if there is no room. */
static struct request *push(struct postgres *conn, bool has_query)
{
	enum role role = conn->requests == DIR_IN ? ROLE_SERVER : ROLE_CLIENT;
	const struct pg_reader *message = from_client(conn);
	struct request *request;
	struct query *query;

	if (conn->depth >= FEW_REQUESTS && pipeline_bytes > PIPELINE_BYTES)
		return NULL;
	request = malloc(sizeof(*request));
	query = request && has_query ? query_new("postgres", role, &conn->pairing) : NULL;
	if (!request || (has_query && !query)) {
		free(request);
		return NULL;
	}
	*request = (struct request){ .query = query };
	if (query && message) {
		query->operation.origin = message->origin;
		operation_set_start(&query->operation, role, message->since, message->origin.time);
	}
	conn->has_pipelined |= conn->last && conn->last->awaits & AWAITS_READY;
	*(conn->last ? &conn->last->next : &conn->first) = request;
	conn->last = request;
	conn->depth++;
	return request;
}

/* Removes the request that comes after @before, or with NULL the first. */
static void remove_after(struct postgres *conn, struct request *before)
{
	struct request **link = before ? &before->next : &conn->first, *request = *link;

	*link = request->next;
	if (conn->last == request) {
		conn->last = before;
		conn->may_extend = false;
	}
	conn->depth--;
	pipeline_bytes -= request->size;
	query_free(request->query);
	free(request);
}

static void open_query(struct postgres *conn, struct request *request)
{
	request->is_opened = true;
	conn->listener->opened(conn->listener, conn->owner, request->query);
}

/* Removes the first request, and reports it if it is a query. One that has failed is complete. */
static void finish_first(struct postgres *conn, enum outcome outcome, u64 time)
{
	struct request *request = conn->first;
	struct query *query = request->query;

	if (request->awaits & AWAITS_PARSE)
		forget(conn, STATEMENT, request->statement);
	if (request->has_failed && !request->is_opened)
		open_query(conn, request);
	if (request->is_opened) {
		query->operation.outcome = request->has_failed ? OUTCOME_COMPLETE : outcome;
		query->operation.end = query->operation.end ?: time;
		if (request->has_failed || outcome != OUTCOME_COMPLETE)
			query->has_rows = false;
		else
			query_set_status(query, (struct slice){ QUERY_OK, strlen(QUERY_OK) });
		conn->listener->ended(conn->listener, conn->owner, query);
	}
	remove_after(conn, NULL);
}

static void free_lexer(struct postgres *conn)
{
	if (conn->lexer)
		sql_free(conn->lexer);
	free(conn->lexer);
	conn->lexer = NULL;
}

static void drop_all(struct postgres *conn)
{
	while (conn->first) {
		if (conn->first->is_opened)
			conn->listener->dropped(conn->listener, conn->owner, conn->first->query);
		if (conn->first->awaits & AWAITS_PARSE)
			forget(conn, STATEMENT, conn->first->statement);
		remove_after(conn, NULL);
	}
	free_lexer(conn);
	array_for_each(reader, conn->readers) {
		free(*reader);
		*reader = NULL;
	}
	pairing_reset(&conn->pairing);
}

static bool is_sync(const struct request *request)
{
	return request && request->type == PG_SYNC;
}

/* The client's messages. The functions that return a bool say whether we can still follow. */

static bool on_text(struct postgres *conn, struct slice text)
{
	if (!conn->lexer) {
		conn->lexer = malloc(sizeof(*conn->lexer));
		if (!conn->lexer)
			return false;
		sql_begin(conn->lexer, SQL_POSTGRES,
			  conn->is_running ? SQL_BACKSLASH_UNKNOWN : conn->backslash,
			  conn->listener->reveals);
	}
	sql_feed(conn->lexer, text);
	return true;
}

/* Each of the next four returns the request that the message has begun or extended, or NULL. */
static struct request *on_statement(struct postgres *conn, u8 type)
{
	struct request *request = push(conn, true);

	if (!request)
		return NULL;
	if (type == PG_FUNCTION_CALL)
		buf_puts(&request->query->statement, "(function call)");
	else
		sql_end_into(conn->lexer, request->query);
	free_lexer(conn);
	request->awaits = type == PG_PARSE ? AWAITS_PARSE : AWAITS_READY;
	if (type == PG_PARSE) {
		memcpy(request->statement, from_client(conn)->strings[0],
		       sizeof(request->statement));
		remember(conn, STATEMENT, request->statement, request->query);
	}
	return request;
}

static struct request *on_bind(struct postgres *conn)
{
	const char *portal = from_client(conn)->strings[0],
		   *statement = from_client(conn)->strings[1];
	struct request *request = conn->last;

	if (!conn->may_extend || request->type != PG_PARSE ||
	    !streq(request->statement, statement)) {
		request = push(conn, true);
		if (!request)
			return NULL;
		describe(conn, STATEMENT, statement, request->query);
	}
	memcpy(request->portal, portal, sizeof(request->portal));
	remember(conn, PORTAL, portal, request->query);
	request->awaits |= AWAITS_BIND;
	return request;
}

static struct request *on_execute(struct postgres *conn)
{
	const char *portal = from_client(conn)->strings[0];
	struct request *request = conn->last;

	if (!conn->may_extend || request->type != PG_BIND || !streq(request->portal, portal)) {
		request = push(conn, true);
		if (!request)
			return NULL;
		describe(conn, PORTAL, portal, request->query);
	}
	request->awaits |= AWAITS_RESULT;
	return request;
}

/* A Sync or a StartupMessage. */
static struct request *on_sync(struct postgres *conn)
{
	struct request *request = push(conn, false);

	if (!request)
		return NULL;
	request->awaits = AWAITS_READY;
	request->follows_copy =
		conn->previous_type == PG_COPY_DONE || conn->previous_type == PG_COPY_FAIL;
	return request;
}

static bool complete_request(struct postgres *conn, struct request *request, u8 type)
{
	if (!request)
		return false;
	request->type = type;
	conn->may_extend = type == PG_PARSE || type == PG_BIND;
	if (!request->size) {
		request->size = sizeof(*request);
		if (request->query)
			request->size += sizeof(struct query) + request->query->statement.capacity;
		pipeline_bytes += request->size;
	}
	if (request->query && !conn->may_extend) {
		conn->is_running = true;
		open_query(conn, request);
	}
	return true;
}

static bool on_client_message(struct postgres *conn, u8 type)
{
	u32 code = pg_u32_at(from_client(conn)->header + 4);

	switch (type) {
	case PG_QUERY:
	case PG_PARSE:
	case PG_FUNCTION_CALL:
		return complete_request(conn, on_statement(conn, type), type);
	case PG_BIND:
		return complete_request(conn, on_bind(conn), type);
	case PG_EXECUTE:
		return complete_request(conn, on_execute(conn), type);
	case PG_SYNC:
		return conn->is_copying_in || complete_request(conn, on_sync(conn), type);
	case PG_STARTUP:
		if (code < PG_CANCEL_REQUEST)
			return complete_request(conn, on_sync(conn), type);
		conn->phase = code == PG_CANCEL_REQUEST ? OPAQUE : NEGOTIATING;
		break;
	case PG_CLOSE:
		if (from_client(conn)->strings[0][0])
			forget(conn, from_client(conn)->strings[0][0],
			       from_client(conn)->strings[0] + 1);
		break;
	case PG_COPY_DONE:
	case PG_COPY_FAIL:
		conn->is_copying_in = false;
		break;
	case PG_FLUSH:
		conn->may_extend = false;
		break;
	}
	return true;
}

/* The server's messages */

/* Whether the first request expects @answer next. If so, it no longer does. */
static bool take_answer(struct postgres *conn, enum awaits answer)
{
	struct request *request = conn->first;

	if (!request || request->has_failed || (request->awaits & -request->awaits) != answer)
		return false;
	request->awaits &= ~answer;
	return true;
}

static bool on_acknowledgement(struct postgres *conn, enum awaits answer)
{
	if (conn->first && conn->first->was_missed)
		return true;
	if (!take_answer(conn, answer))
		return false;
	if (!conn->first->awaits)
		remove_after(conn, NULL);
	return true;
}

/* Most tags end with a count, as in "INSERT 0 5". Those of SHOW and EXPLAIN do not. */
static void count_rows(struct request *request, const char *tag)
{
	const char *space = strrchr(tag, ' ');
	bool has_count = space && space[1] >= '0' && space[1] <= '9';

	request->query->rows += has_count ? strtoull(space + 1, NULL, 10) : request->data_rows;
	request->query->has_rows |= has_count || request->data_rows;
	request->data_rows = 0;
}

/* SQL can give the name of a prepared statement to another text, which we do not read. */
static void watch_names(struct postgres *conn, const char *tag)
{
	conn->has_deallocated |= starts_with(tag, "DEALLOCATE") || streq(tag, "DISCARD ALL");
	if (conn->has_deallocated && streq(tag, "PREPARE"))
		prepared_free(&conn->prepared);
}

/* A Sync commits, which takes time and can fail. So the Execute before one ends with it. */
static bool on_result(struct postgres *conn, const char *tag, u64 time)
{
	struct request *request = conn->first;

	if (!request || !(request->type == PG_QUERY || take_answer(conn, AWAITS_RESULT)))
		return false;
	conn->is_copying_in = false;
	count_rows(request, tag);
	watch_names(conn, tag);
	if (request->type == PG_EXECUTE && !is_sync(request->next))
		finish_first(conn, OUTCOME_COMPLETE, time);
	return true;
}

/* The query is reported at the next ReadyForQuery, or when the connection closes. */
static void on_error(struct postgres *conn, u64 time)
{
	const char *field = from_server(conn)->strings[0];
	struct request *request = conn->first;

	conn->is_copying_in = false;
	conn->is_discarding |= !request || !(request->awaits & AWAITS_READY);
	if (!request || !request->query || request->has_failed)
		return;
	request->has_failed = true;
	request->failed_at = time;
	if (field[0])
		query_set_status(request->query, (struct slice){ field + 1, strlen(field + 1) });
	if (conn->is_discarding && !is_sync(request->next))
		request->query->operation.end = time;
}

static bool on_ready(struct postgres *conn, u64 time)
{
	if (conn->first && !conn->first->awaits)
		finish_first(conn, OUTCOME_COMPLETE, time);
	while (conn->is_discarding && conn->first && !is_sync(conn->first))
		finish_first(conn, OUTCOME_ABORTED, time);
	conn->is_discarding = false;
	if (!conn->first) {
		conn->listener->unpaired++;
		pairing_note_stray(&conn->pairing);
		return true;
	}
	if (!(conn->first->awaits & AWAITS_READY))
		return false;
	finish_first(conn, OUTCOME_COMPLETE, time);
	conn->is_proven = true;
	conn->is_running = conn->first;
	return true;
}

/* The server ignores a Sync while it waits for COPY's data, and libpq always sends one. */
static void on_copy_in(struct postgres *conn)
{
	struct request *request = conn->first;

	if (!request || request->type != PG_EXECUTE)
		return;
	while (is_sync(request->next) && !request->next->follows_copy)
		remove_after(conn, request);
	conn->is_copying_in = !request->next && conn->previous_type != PG_COPY_DONE &&
			      conn->previous_type != PG_COPY_FAIL;
}

static bool is_part_of_result(u8 type)
{
	return type == PG_PARSE_COMPLETE || type == PG_BIND_COMPLETE || type == PG_DATA_ROW ||
	       type == PG_COMMAND_COMPLETE || type == PG_EMPTY_QUERY || type == PG_PORTAL_SUSPENDED;
}

static bool on_server_message(struct postgres *conn, u8 type, u64 time)
{
	const struct pg_reader *message = from_server(conn);

	/* Part of the answer to a request that we did not see. ReadyForQuery will count it. */
	if (!conn->first && is_part_of_result(type)) {
		pairing_note_stray(&conn->pairing);
		return true;
	}
	switch (type) {
	case PG_PARSE_COMPLETE:
		return on_acknowledgement(conn, AWAITS_PARSE);
	case PG_BIND_COMPLETE:
		return on_acknowledgement(conn, AWAITS_BIND);
	case PG_DATA_ROW:
		if (conn->first)
			conn->first->data_rows++;
		break;
	case PG_COMMAND_COMPLETE:
		return on_result(conn, message->strings[0], time);
	case PG_EMPTY_QUERY:
	case PG_PORTAL_SUSPENDED:
		return on_result(conn, "", time);
	case PG_ERROR:
		on_error(conn, time);
		break;
	case PG_READY:
		return on_ready(conn, time);
	case PG_COPY_IN:
		on_copy_in(conn);
		break;
	case PG_PARAMETER_STATUS:
		if (streq(message->strings[0], "standard_conforming_strings"))
			conn->backslash = streq(message->strings[1], "on") ? SQL_BACKSLASH_PLAIN :
									     SQL_BACKSLASH_ESCAPES;
		break;
	}
	return true;
}

/* Finding and losing our place */

/* Returns false if the piece has made us lose our place. */
static bool read_messages(struct postgres *conn, struct piece piece)
{
	struct pg_reader *reader = conn->readers[piece.direction];
	struct slice text;
	bool is_good = true;

	while (is_good && conn->phase == FOLLOWING) {
		enum pg_event event = pg_read(reader, &piece, &text);
		u8 type = reader->header[0];

		if (event == PG_NEEDS_MORE || event == PG_LOST)
			return event == PG_NEEDS_MORE;
		if (event == PG_TEXT) {
			is_good = on_text(conn, text);
		} else if (reader->is_client) {
			is_good = on_client_message(conn, type);
			conn->previous_type = type;
		} else {
			is_good = on_server_message(conn, type, piece.origin.time);
			if (!is_good)
				pairing_note_stray(&conn->pairing);
		}
	}
	return is_good;
}

/* Returns as read_messages() does. */
static bool follow(struct postgres *conn, const struct piece *piece)
{
	struct pg_reader **reader = &conn->readers[piece->direction];
	bool is_good;

	if (!*reader) {
		*reader = malloc(sizeof(**reader));
		if (!*reader)
			return false;
		**reader = (struct pg_reader){ .is_client = piece->direction == conn->requests };
	}
	is_good = read_messages(conn, *piece);
	if (!(*reader)->header_len) {
		free(*reader);
		*reader = NULL;
	}
	return is_good;
}

static void start_following(struct postgres *conn, enum direction requests)
{
	conn->phase = FOLLOWING;
	conn->requests = requests;
	conn->previous_type = 0;
	conn->is_discarding = false;
	conn->is_copying_in = false;
}

static void add_missed_query(struct postgres *conn, const struct piece *answer)
{
	struct request *request;

	start_following(conn, !answer->direction);
	request = push(conn, true);
	if (!request)
		return;
	request->query->operation.origin = answer->origin;
	request->awaits = AWAITS_READY;
	request->was_missed = true;
	complete_request(conn, request, PG_QUERY);
}

/* What the client sent unseen may have given a name to another statement. */
static void lose_place(struct postgres *conn, enum direction direction)
{
	bool was_asking = direction == conn->requests || from_client(conn);

	conn->listener->breaks++;
	drop_all(conn);
	if (was_asking)
		prepared_free(&conn->prepared);
	conn->backslash = SQL_BACKSLASH_UNKNOWN;
	conn->phase = SEARCHING;
}

/*
 * Answers do not name their requests. If we resumed while an earlier one was still due, each query
 * from then on would get the answer to another.
 */
static void search(struct postgres *conn, const struct piece *piece)
{
	bool is_client = !conn->is_proven || piece->direction == conn->requests;
	bool may_be_waiting =
		conn->has_pipelined && piece->origin.time < conn->active_at + PAIRING_QUIET;

	if (is_client && !may_be_waiting && pg_begins_request(piece, conn->is_proven)) {
		start_following(conn, piece->direction);
		return;
	}
	conn->misses += !conn->is_proven && !conn->has_pipelined;
	if (piece->direction == conn->requests)
		prepared_free(&conn->prepared);
	else if (conn->has_pipelined && pg_ends_answer(piece))
		conn->listener->unpaired++;
}

static bool postgres_feed(void *parser, const struct piece *piece)
{
	struct postgres *conn = parser;

	if (conn->phase == OPAQUE)
		return false;
	/* If the server agrees to TLS, the clear text comes as a stream of its own. */
	if (conn->phase == NEGOTIATING) {
		bool is_answer = piece->direction != conn->requests && piece->data;

		conn->listener->gss_encrypted += is_answer && piece->data[0] == 'G';
		conn->phase = is_answer && piece->data[0] == 'N' ? FOLLOWING : OPAQUE;
		return true;
	}
	if (conn->is_joined_at_answer && pg_begins_answer(piece))
		add_missed_query(conn, piece);
	conn->is_joined_at_answer = false;
	if (conn->phase == SEARCHING)
		search(conn, piece);
	if (conn->phase == FOLLOWING && !follow(conn, piece))
		lose_place(conn, piece->direction);
	conn->active_at = max(conn->active_at, piece->origin.time);
	return conn->misses < MISSES_MAX;
}

static void postgres_end(void *parser, enum direction direction, bool clean __maybe_unused,
			 u64 time)
{
	struct postgres *conn = parser;

	/* A client may shut its half and still be answered. */
	if (direction == conn->requests)
		return;
	pairing_close(&conn->pairing);
	while (conn->first)
		finish_first(conn, OUTCOME_ABORTED, conn->first->failed_at ?: time);
}

static u64 postgres_skippable(const void *parser, enum direction direction)
{
	const struct postgres *conn = parser;

	if (conn->phase != FOLLOWING || !conn->readers[direction])
		return 0;
	return pg_skippable(conn->readers[direction], !conn->lexer || !sql_is_done(conn->lexer));
}

static bool postgres_busy(const void *parser)
{
	const struct postgres *conn = parser;

	return conn->lexer || (conn->first && (conn->first->query || conn->first->next));
}

static bool postgres_claims(const struct piece *first)
{
	return pg_begins_request(first, false);
}

static void *postgres_open(void *listener, void *owner, enum join join)
{
	struct postgres *conn = calloc(1, sizeof(*conn));

	if (conn)
		*conn = (struct postgres){ listener, owner, .pairing = pairing_after(join),
					   .is_joined_at_answer = join == JOIN_AT_ANSWER };
	return conn;
}

static void postgres_free(void *parser)
{
	struct postgres *conn = parser;

	drop_all(conn);
	prepared_free(&conn->prepared);
	free(conn);
}

const struct protocol postgres_protocol = {
	.claims = postgres_claims,
	.claims_answer = pg_begins_answer,
	.open = postgres_open,
	.feed = postgres_feed,
	.end = postgres_end,
	.skippable = postgres_skippable,
	.busy = postgres_busy,
	.free = postgres_free,
};
