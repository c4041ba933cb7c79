// SPDX-License-Identifier: MIT
/*
 * Follows the requests of a FastCGI connection. Each record names its request, and its type tells
 * which side sent it, and so gives the role.
 *
 * After joining late, or after a gap where a record's header was due, the parser looks for a
 * request only at a *turn*, the first bytes after some went the other way. A body can hold
 * anything.
 */
#include "proto/fastcgi/fastcgi.h"

#include <ctype.h>

#include "bpf/net/fastcgi.h"
#include "proto/fastcgi/cgi.h"

#define FASTCGI_REQUESTS_MAX 256
#define END_STATUS_AT 4 /* in the body of FASTCGI_END_REQUEST; 0 unless the request was refused */

struct request {
	struct request *next;
	struct exchange *exchange;
	struct cgi_params params;
	struct cgi_head head;
	u16 id;
	bool is_open; /* its listener knows of it */
	bool is_aborted;
	bool lacks_size; /* of the request */
};

/* Of the records that go one way. */
struct record_reader {
	struct fastcgi_header header;
	u64 since;	      /* that of the piece with the record's first byte */
	struct origin origin; /* likewise */
	u32 read;	      /* of the record, header included */
	u8 bytes[FASTCGI_HEADER_SIZE];
	bool follows; /* the boundaries are known */
};

struct fastcgi {
	struct listener *listener;
	void *owner;
	struct record_reader readers[2]; /* by side */
	struct request *requests;	 /* the newest first */
	u16 count;
	enum join join : 8;
	enum direction request_way : 8; /* if @knows_role */
	enum direction latest : 8;
	bool knows_role;
	bool fed;
};

static struct request *find_request(const struct fastcgi *conn, u16 id)
{
	struct request *request = conn->requests;

	while (request && request->id != id)
		request = request->next;
	return request;
}

/* The parameters have ended, or no more of them will be seen. */
static void open_request(struct fastcgi *conn, struct request *request)
{
	if (request->is_open)
		return;
	request->is_open = true;
	cgi_params_finish(&request->params, request->exchange);
	listener_open(conn->listener, conn->owner, request->exchange);
}

static void open_cut_request(struct fastcgi *conn, struct request *request)
{
	request->params.has_gap = true;
	open_request(conn, request);
}

static void remove_request(struct fastcgi *conn, struct request *request)
{
	struct request **link = &conn->requests;

	while (*link != request)
		link = &(*link)->next;
	*link = request->next;
	conn->count--;
	buf_free(&request->head.line);
	exchange_free(request->exchange);
	free(request);
}

static void close_request(struct fastcgi *conn, struct request *request, enum outcome outcome,
			  u64 time)
{
	struct exchange *exchange = request->exchange;

	open_cut_request(conn, request);
	exchange->operation.outcome = outcome;
	exchange->operation.end = time;
	if (request->lacks_size)
		exchange->bytes[HTTP_REQUEST] = 0;
	if (outcome == OUTCOME_LOST)
		exchange->bytes[HTTP_RESPONSE] = 0;
	conn->listener->ended(conn->listener, conn->owner, exchange);
	remove_request(conn, request);
}

/* Returns NULL if there is no room for it. */
static struct request *add_request(struct fastcgi *conn, u16 id, const struct origin *origin)
{
	enum role role = conn->request_way == DIR_IN ? ROLE_SERVER : ROLE_CLIENT;
	struct request *request = find_request(conn, id);
	struct exchange *exchange;

	if (request)
		close_request(conn, request, OUTCOME_LOST, 0);
	if (conn->count == FASTCGI_REQUESTS_MAX)
		return NULL;
	request = malloc(sizeof(*request));
	exchange = exchange_new(role, (struct slice){}, (struct slice){});
	if (!request || !exchange) {
		free(request);
		exchange_free(exchange);
		return NULL;
	}
	exchange->operation.origin = *origin;
	exchange->is_credible = true;
	*request = (struct request){ conn->requests, exchange, .id = id };
	conn->requests = request;
	conn->count++;
	conn->readers[HTTP_RESPONSE].follows = true;
	return request;
}

static void begin_request(struct fastcgi *conn, const struct record_reader *reader)
{
	struct request *request = add_request(conn, reader->header.id, &reader->origin);

	if (!request)
		return;
	request->exchange->protocol = "FastCGI";
	operation_set_start(&request->exchange->operation, request->exchange->role, reader->since,
			    reader->origin.time);
}

/* The requests that we did see can still get their responses, but not the other way round. */
static void lose_place(struct fastcgi *conn, enum http_side side)
{
	conn->listener->breaks += conn->requests != NULL;
	conn->readers[side] = (struct record_reader){};
	for (struct request *request = conn->requests, *next; request; request = next) {
		next = request->next;
		if (side == HTTP_RESPONSE) {
			close_request(conn, request, OUTCOME_LOST, 0);
		} else {
			request->lacks_size = true;
			open_cut_request(conn, request);
		}
	}
}

static bool is_valid(struct fastcgi_header header, enum http_side side)
{
	switch (header.type) {
	case FASTCGI_BEGIN_REQUEST:
		return side == HTTP_REQUEST && header.id && header.len == 8;
	case FASTCGI_END_REQUEST:
		return side == HTTP_RESPONSE && header.len == 8;
	case FASTCGI_ABORT_REQUEST:
	case FASTCGI_PARAMS:
	case FASTCGI_STDIN:
	case FASTCGI_DATA:
	case FASTCGI_GET_VALUES:
		return side == HTTP_REQUEST;
	case FASTCGI_STDOUT:
	case FASTCGI_STDERR:
	case FASTCGI_GET_VALUES_RESULT:
	case FASTCGI_UNKNOWN_TYPE:
		return side == HTTP_RESPONSE;
	default:
		return false;
	}
}

static u32 record_size(const struct record_reader *reader)
{
	return FASTCGI_HEADER_SIZE + reader->header.len + reader->header.padding;
}

static void on_header(struct fastcgi *conn, enum http_side side)
{
	const struct record_reader *reader = &conn->readers[side];
	struct fastcgi_header header = reader->header;
	struct request *request;

	if (header.type == FASTCGI_BEGIN_REQUEST)
		begin_request(conn, reader);
	request = find_request(conn, header.id);
	if (!request)
		return;
	if (side == HTTP_RESPONSE && !request->exchange->bytes[side]) {
		open_cut_request(conn, request);
		request->exchange->first_byte = reader->origin.time;
	}
	/* The empty record after the body is left out, since a server may never read it. */
	if (header.type != FASTCGI_STDIN || header.len)
		request->exchange->bytes[side] += record_size(reader);
	request->is_aborted |= header.type == FASTCGI_ABORT_REQUEST;
	if (header.type == FASTCGI_PARAMS && !header.len && !request->is_open) {
		open_request(conn, request);
		if (conn->listener->begun)
			conn->listener->begun(conn->listener, conn->owner, request->exchange);
	}
}

/* @text is at offset @at of the record's content. */
static void on_content(struct fastcgi *conn, struct fastcgi_header header, u32 at,
		       struct slice text)
{
	struct request *request = find_request(conn, header.id);
	const strings_t *wanted = &conn->listener->headers;

	if (!request)
		return;
	if (header.type == FASTCGI_PARAMS && !request->is_open)
		cgi_params_read(&request->params, text, request->exchange, wanted);
	else if (header.type == FASTCGI_STDOUT)
		cgi_head_read(&request->head, text, request->exchange, wanted);
	else if (header.type == FASTCGI_END_REQUEST && text.data && at <= END_STATUS_AT &&
		 at + text.len > END_STATUS_AT)
		request->is_aborted |= text.data[END_STATUS_AT - at] != 0;
}

static void end_request(struct fastcgi *conn, u16 id, u64 time)
{
	struct request *request = find_request(conn, id);

	if (request)
		close_request(conn, request,
			      request->is_aborted ? OUTCOME_ABORTED : OUTCOME_COMPLETE, time);
	else
		conn->listener->unpaired++;
}

static void read_header(struct fastcgi *conn, enum http_side side, struct piece *piece)
{
	struct record_reader *reader = &conn->readers[side];
	u32 len = min(piece->len, FASTCGI_HEADER_SIZE - reader->read);

	if (!piece->data) {
		lose_place(conn, side);
		return;
	}
	if (!reader->read) {
		reader->since = piece->since;
		reader->origin = piece->origin;
	}
	memcpy(reader->bytes + reader->read, piece->data, len);
	reader->read += len;
	piece_advance(piece, len);
	if (reader->read < FASTCGI_HEADER_SIZE)
		return;
	reader->header = fastcgi_header_at(reader->bytes);
	if (is_valid(reader->header, side))
		on_header(conn, side);
	else
		lose_place(conn, side);
}

static void read_content(struct fastcgi *conn, struct record_reader *reader, struct piece *piece)
{
	u32 at = reader->read - FASTCGI_HEADER_SIZE;
	u32 len = min(piece->len, record_size(reader) - reader->read);

	if (at < reader->header.len)
		on_content(conn, reader->header, at,
			   (struct slice){ piece->data, min(len, reader->header.len - at) });
	reader->read += len;
	piece_advance(piece, len);
}

static void follow(struct fastcgi *conn, enum http_side side, struct piece piece)
{
	struct record_reader *reader = &conn->readers[side];

	while (piece.len && reader->follows) {
		if (reader->read < FASTCGI_HEADER_SIZE)
			read_header(conn, side, &piece);
		else
			read_content(conn, reader, &piece);
		if (reader->read < record_size(reader))
			continue;
		reader->read = 0;
		if (reader->header.type == FASTCGI_END_REQUEST)
			end_request(conn, reader->header.id, piece.origin.time);
	}
}

static bool begins_requests(const struct piece *piece)
{
	return piece->data && piece->len >= FASTCGI_HEADER_SIZE &&
	       fastcgi_begins_requests((const u8 *)piece->data);
}

/* A record of output or of errors that begins with a word, as a header's name or a message does. */
static bool begins_response(const struct piece *piece)
{
	const u8 *bytes = (const u8 *)piece->data;
	struct fastcgi_header header;

	if (!bytes || piece->len < FASTCGI_HEADER_SIZE + 2 || piece->direction != DIR_OUT)
		return false;
	header = fastcgi_header_at(bytes);
	return (header.type == FASTCGI_STDOUT || header.type == FASTCGI_STDERR) && header.id &&
	       header.len >= 2 && header.padding < 8 && !bytes[7] && isalpha(bytes[8]) &&
	       isgraph(bytes[9]);
}

static bool fastcgi_claims(const struct piece *first)
{
	return begins_requests(first) || begins_response(first);
}

/* A request that was read before the run has an exchange with no method or URL. */
static void add_missed_request(struct fastcgi *conn, const struct piece *piece)
{
	struct request *request;

	conn->request_way = DIR_IN;
	conn->knows_role = true;
	request = add_request(conn, fastcgi_header_at((const u8 *)piece->data).id, &piece->origin);
	if (request)
		request->lacks_size = true;
}

static void try_for_request(struct fastcgi *conn, const struct piece *piece)
{
	bool is_first = !conn->fed && conn->join == JOIN_AT_START && !begins_response(piece);

	if (!conn->fed && conn->join == JOIN_AT_ANSWER && begins_response(piece)) {
		add_missed_request(conn, piece);
	} else if ((!conn->knows_role || piece->direction == conn->request_way) &&
		   (is_first || begins_requests(piece))) {
		conn->request_way = piece->direction;
		conn->knows_role = true;
		conn->readers[HTTP_REQUEST].follows = true;
	}
}

static enum http_side side_of(const struct fastcgi *conn, enum direction direction)
{
	return direction == conn->request_way ? HTTP_REQUEST : HTTP_RESPONSE;
}

static bool fastcgi_feed(void *parser, const struct piece *piece)
{
	struct fastcgi *conn = parser;

	if (!piece->len)
		return true;
	if (!conn->fed || piece->direction != conn->latest)
		try_for_request(conn, piece);
	follow(conn, side_of(conn, piece->direction), *piece);
	conn->fed = true;
	conn->latest = piece->direction;
	return true;
}

static void fastcgi_end(void *parser, enum direction direction, bool clean __maybe_unused, u64 time)
{
	struct fastcgi *conn = parser;

	/* A client may shut its half and still be answered. */
	while (conn->requests && side_of(conn, direction) == HTTP_RESPONSE)
		close_request(conn, conn->requests, OUTCOME_ABORTED, time);
}

static u64 fastcgi_skippable(const void *parser, enum direction direction)
{
	const struct fastcgi *conn = parser;
	const struct record_reader *reader = &conn->readers[side_of(conn, direction)];
	const struct request *request = find_request(conn, reader->header.id);
	u8 type = reader->header.type;

	if (reader->read < FASTCGI_HEADER_SIZE || type == FASTCGI_PARAMS ||
	    type == FASTCGI_END_REQUEST ||
	    (type == FASTCGI_STDOUT && request && !request->head.is_over))
		return 0;
	return record_size(reader) - reader->read;
}

static bool fastcgi_busy(const void *parser)
{
	const struct fastcgi *conn = parser;

	return conn->requests;
}

static void *fastcgi_open(void *listener, void *owner, enum join join)
{
	struct fastcgi *conn = calloc(1, sizeof(*conn));

	if (!conn)
		return NULL;
	conn->listener = listener;
	conn->owner = owner;
	conn->join = join;
	return conn;
}

static void fastcgi_free(void *parser)
{
	struct fastcgi *conn = parser;

	while (conn->requests) {
		open_cut_request(conn, conn->requests);
		conn->listener->unpaired +=
			!listener_drop(conn->listener, conn->owner, conn->requests->exchange);
		remove_request(conn, conn->requests);
	}
	free(conn);
}

const struct protocol fastcgi_protocol = {
	.claims = fastcgi_claims,
	.open = fastcgi_open,
	.feed = fastcgi_feed,
	.end = fastcgi_end,
	.skippable = fastcgi_skippable,
	.busy = fastcgi_busy,
	.free = fastcgi_free,
};
