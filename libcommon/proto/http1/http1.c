// SPDX-License-Identifier: MIT
/*
 * Pairs the requests and responses of an HTTP/1.x connection, which only their order relates.
 *
 * After joining late or after a gap, the parser has to find a message boundary. A body can hold
 * anything, requests included, so it never searches inside bytes. It tries to read a request only
 * at a *turn*, the first bytes after some went the other way. That request is *in doubt*, and is
 * not reported, until a status line answers it.
 */
#include "proto/http1/http1.h"

#include "proto/http1/message.h"
#include "proto/http2/http2.h"

#define PIPELINE_MAX 4096

/* A connection that turns this often without ever making sense speaks something else. */
#define TRIES_MAX 16

enum sync {
	SEEKING, /* waiting for a turn */
	IN_DOUBT,
	SURE,
	FINISHED, /* a tunnel, or not HTTP */
};

struct http1 {
	struct listener *listener;
	void *owner;
	struct message messages[2]; /* by side */
	struct exchange *oldest;    /* the one that the next response answers */
	struct exchange *newest;
	struct exchange *upgraded; /* its response will come in HTTP/2 */
	u64 unread;		   /* of the last piece */
	u64 batch_time;		   /* when the call with @newest's first byte returned */
	unsigned int depth;
	unsigned int tries;
	enum sync sync;
	enum join join;
	enum direction requests; /* the way that they go */
	enum direction latest;
	bool fed;
	bool proven;	    /* a response has confirmed @requests */
	bool request_open;  /* @newest's request has not ended */
	bool requests_lost; /* those in the queue are the last that we can follow */
	bool answered;	    /* @oldest's response has ended, before its request did */
	bool interim;	    /* the response being read is a 1xx */
};

/* In doubt, only these are accepted: the tail "ET / HTTP/1.1" is a valid request line too. */
static bool is_common_method(struct slice method)
{
	static const char *const methods[] = {
		"GET",	    "POST",	 "PUT",	  "DELETE", "HEAD",   "OPTIONS", "PATCH",
		"CONNECT",  "TRACE",	 "QUERY", "PURGE",  "COPY",   "MOVE",	 "LOCK",
		"PROPFIND", "PROPPATCH", "MKCOL", "UNLOCK", "REPORT", "SEARCH",
	};

	array_for_each(known, methods) {
		if (slice_is(method, *known))
			return true;
	}
	return false;
}

static void drop_oldest(struct http1 *conn)
{
	struct exchange *exchange = conn->oldest;

	conn->oldest = exchange->next;
	conn->depth--;
	conn->answered = false;
	if (!conn->oldest) {
		conn->newest = NULL;
		conn->request_open = false;
	}
	if (exchange != conn->upgraded)
		exchange_free(exchange);
}

static void report_oldest(struct http1 *conn)
{
	if (conn->oldest != conn->upgraded)
		conn->listener->ended(conn->listener, conn->owner, conn->oldest);
	drop_oldest(conn);
}

/* Empties the queue, of exchanges that will get no further, and waits for a turn. */
static void give_up(struct http1 *conn, enum outcome outcome, u64 time)
{
	while (conn->oldest && conn->sync == SURE) {
		if (!conn->answered) {
			conn->oldest->operation.outcome = outcome;
			conn->oldest->operation.end = time;
		}
		report_oldest(conn);
	}
	conn->listener->unpaired += conn->depth;
	while (conn->oldest)
		drop_oldest(conn);
	message_reset(&conn->messages[HTTP_REQUEST], HTTP_REQUEST);
	message_reset(&conn->messages[HTTP_RESPONSE], HTTP_RESPONSE);
	conn->requests_lost = false;
	conn->sync = SEEKING;
}

static void lose_place(struct http1 *conn)
{
	conn->listener->breaks += conn->proven && conn->sync == SURE && !conn->requests_lost;
	give_up(conn, OUTCOME_LOST, 0);
}

/* Reports the oldest exchange once both of its messages have ended. */
static void settle(struct http1 *conn)
{
	if (conn->answered && !(conn->request_open && conn->oldest == conn->newest))
		report_oldest(conn);
	if (conn->requests_lost && !conn->oldest)
		lose_place(conn);
}

/* The responses to the requests that we did see can still be paired. */
static void lose_requests(struct http1 *conn)
{
	if (conn->sync != SURE || !conn->oldest) {
		lose_place(conn);
		return;
	}
	conn->listener->breaks++;
	conn->request_open = false;
	conn->requests_lost = true;
	settle(conn);
}

/*
 * In doubt, a second request before any response suggests that we are reading a body, or that we
 * missed the response. Only a batch that came in one go after a turn is taken for pipelining.
 */
static bool is_credible(const struct http1 *conn, struct slice method)
{
	if (conn->sync == SURE)
		return true;
	if (conn->oldest &&
	    (conn->join == JOIN_ANYWHERE || conn->batch_time != conn->messages[HTTP_REQUEST].start))
		return false;
	return is_common_method(method);
}

static bool enqueue(struct http1 *conn, const struct message_part *line, const struct piece *piece)
{
	enum http_role role = conn->requests == DIR_IN ? HTTP_SERVER : HTTP_CLIENT;
	const struct message *request = &conn->messages[HTTP_REQUEST];
	struct exchange *exchange;

	if (conn->depth == PIPELINE_MAX || !is_credible(conn, line->method))
		return false;
	exchange = exchange_new(role, line->method, line->target);
	if (!exchange)
		return false;
	exchange->protocol = line->protocol;
	exchange_set_start(exchange, request->since, request->start);
	conn->batch_time = request->start;
	exchange->operation.origin = piece->origin;
	*(conn->newest ? &conn->newest->next : &conn->oldest) = exchange;
	conn->newest = exchange;
	conn->depth++;
	conn->request_open = true;
	return true;
}

static void keep_field(struct http1 *conn, struct exchange *exchange, enum http_side side,
		       const struct message_part *field)
{
	exchange_add_header(exchange, &conn->listener->headers, side, field->name, field->value,
			    field->folded ? " " : ", ");
}

static void end_request(struct http1 *conn)
{
	conn->newest->bytes[HTTP_REQUEST] = conn->messages[HTTP_REQUEST].bytes;
	conn->request_open = false;
	message_reset(&conn->messages[HTTP_REQUEST], HTTP_REQUEST);
	settle(conn);
}

static void on_request(struct http1 *conn, enum message_event event,
		       const struct message_part *part, const struct piece *piece)
{
	switch (event) {
	case MESSAGE_BEGIN:
		if (!enqueue(conn, part, piece))
			lose_requests(conn);
		break;
	case MESSAGE_FIELD:
		keep_field(conn, conn->newest, HTTP_REQUEST, part);
		break;
	case MESSAGE_HEAD:
		if (conn->sync == SURE && conn->listener->begun)
			conn->listener->begun(conn->listener, conn->owner, conn->newest);
		break;
	case MESSAGE_END:
		end_request(conn);
		break;
	default:
		lose_requests(conn);
	}
}

/* A server that finds a request line too long or too slow answers in the middle of it. */
static void enqueue_half_read(struct http1 *conn, const struct piece *piece)
{
	struct message_part line;

	if (conn->sync != SURE || !message_peek_request(&conn->messages[HTTP_REQUEST], &line) ||
	    !enqueue(conn, &line, piece))
		return;
	conn->newest->url_cut = true;
	conn->request_open = false;
	conn->requests_lost = true;
}

static void begin_response(struct http1 *conn, const struct message_part *line,
			   const struct piece *piece)
{
	if (!conn->oldest)
		enqueue_half_read(conn, piece);
	if (!conn->oldest || conn->answered) {
		conn->listener->unpaired++;
		give_up(conn, OUTCOME_LOST, 0);
		return;
	}
	conn->sync = SURE;
	conn->proven = true;
	if (!conn->oldest->bytes[HTTP_RESPONSE])
		conn->oldest->first_byte = conn->messages[HTTP_RESPONSE].start;
	conn->interim = line->status < 200 && line->status != 101;
	if (!conn->interim)
		conn->oldest->status = line->status;
}

static bool opens_tunnel(const struct exchange *exchange)
{
	return exchange->status == 101 ||
	       (exchange->status / 100 == 2 && streq(exchange->method, "CONNECT"));
}

/* RFC 9112, 6.3, rules 1 and 2. */
static bool is_bodiless(const struct http1 *conn)
{
	const struct exchange *exchange = conn->oldest;

	return conn->interim || exchange->status == 204 || exchange->status == 304 ||
	       streq(exchange->method, "HEAD") || opens_tunnel(exchange);
}

static void end_response(struct http1 *conn)
{
	struct message *response = &conn->messages[HTTP_RESPONSE];
	struct exchange *exchange = conn->oldest;

	exchange->bytes[HTTP_RESPONSE] += response->bytes;
	exchange->operation.end = response->last;
	if (exchange->status == 101 && response->names_h2c)
		conn->upgraded = exchange;
	message_reset(response, HTTP_RESPONSE);
	if (!opens_tunnel(exchange)) {
		conn->answered = !conn->interim;
		settle(conn);
		return;
	}
	report_oldest(conn);
	/* What seemed to follow the request was already the tunnel's. */
	while (conn->oldest)
		drop_oldest(conn);
	conn->sync = FINISHED;
}

static void on_response(struct http1 *conn, enum message_event event,
			const struct message_part *part, const struct piece *piece)
{
	switch (event) {
	case MESSAGE_BEGIN:
		begin_response(conn, part, piece);
		break;
	case MESSAGE_FIELD:
		if (!conn->interim)
			keep_field(conn, conn->oldest, HTTP_RESPONSE, part);
		break;
	case MESSAGE_HEAD:
		if (is_bodiless(conn))
			message_omit_body(&conn->messages[HTTP_RESPONSE]);
		break;
	case MESSAGE_END:
		end_response(conn);
		break;
	default:
		if (conn->oldest && !conn->answered)
			conn->oldest->bytes[HTTP_RESPONSE] = 0;
		lose_place(conn);
	}
}

static bool is_following(const struct http1 *conn, enum http_side side)
{
	return (conn->sync == IN_DOUBT || conn->sync == SURE) &&
	       !(side == HTTP_REQUEST && conn->requests_lost);
}

static enum http_side side_of(const struct http1 *conn, enum direction direction)
{
	return direction == conn->requests ? HTTP_REQUEST : HTTP_RESPONSE;
}

static void follow(struct http1 *conn, struct piece piece)
{
	enum http_side side = side_of(conn, piece.direction);

	while (is_following(conn, side)) {
		struct message_part part;
		enum message_event event = message_read(&conn->messages[side], &piece,
							&conn->listener->headers, &part);

		if (event == MESSAGE_NEEDS_MORE)
			break;
		(side == HTTP_REQUEST ? on_request : on_response)(conn, event, &part, &piece);
	}
	conn->unread = piece.len;
}

static void try_for_request(struct http1 *conn, const struct piece *piece)
{
	if (!piece->data)
		return;
	if (piece->len >= 7 && memcmp(piece->data, "HTTP/1.", 7) == 0) {
		conn->listener->unpaired++;
		return;
	}
	if (conn->proven && piece->direction != conn->requests)
		return;
	if (!conn->proven && ++conn->tries > TRIES_MAX) {
		conn->sync = FINISHED;
		return;
	}
	if (conn->fed)
		conn->join = JOIN_AT_TURN;
	conn->messages[HTTP_REQUEST].is_first = !conn->fed;
	conn->requests = piece->direction;
	conn->sync = conn->join == JOIN_AT_START ? SURE : IN_DOUBT;
	follow(conn, *piece);
}

static bool http1_feed(void *parser, const struct piece *piece)
{
	struct http1 *conn = parser;
	bool turn = !conn->fed || piece->direction != conn->latest;
	enum sync before = conn->sync;
	bool was_answer = before == IN_DOUBT && piece->direction != conn->requests;

	if (!piece->len)
		return before != FINISHED;
	follow(conn, *piece);
	/* Bytes that are no response to a doubtful request may be the real request. */
	if (turn && conn->sync == SEEKING && (before == SEEKING || was_answer))
		try_for_request(conn, piece);
	conn->fed = true;
	conn->latest = piece->direction;
	return conn->sync != FINISHED;
}

static void http1_end(void *parser, enum direction direction, bool clean, u64 time)
{
	struct http1 *conn = parser;
	struct message *response = &conn->messages[HTTP_RESPONSE];

	if (!is_following(conn, HTTP_RESPONSE))
		return;
	/* A client may shut its half and still be answered. */
	if (direction == conn->requests) {
		if (conn->request_open && conn->sync == SURE)
			end_request(conn);
		conn->requests_lost = conn->oldest && conn->sync == SURE;
		return;
	}
	if (conn->request_open)
		conn->newest->bytes[HTTP_REQUEST] = conn->messages[HTTP_REQUEST].bytes;
	if (clean && response->state == MESSAGE_ENDLESS_BODY)
		end_response(conn);
	else if (conn->oldest && !conn->answered)
		conn->oldest->bytes[HTTP_RESPONSE] += response->bytes;
	give_up(conn, OUTCOME_ABORTED, time);
}

static u64 http1_skippable(const void *parser, enum direction direction)
{
	const struct http1 *conn = parser;

	return conn->sync == SURE ? message_skippable(&conn->messages[side_of(conn, direction)]) :
				    0;
}

static bool http1_busy(const void *parser)
{
	const struct http1 *conn = parser;

	return conn->oldest;
}

static void *http1_open(void *listener, void *owner, enum join join)
{
	struct http1 *conn = calloc(1, sizeof(*conn));

	if (!conn)
		return NULL;
	conn->listener = listener;
	conn->owner = owner;
	conn->join = join;
	conn->messages[HTTP_RESPONSE].side = HTTP_RESPONSE;
	return conn;
}

static void http1_free(void *parser)
{
	struct http1 *conn = parser;

	if (conn->answered)
		report_oldest(conn);
	conn->sync = IN_DOUBT;
	give_up(conn, OUTCOME_LOST, 0);
	exchange_free(conn->upgraded);
	free(conn);
}

static const struct protocol *http1_upgrade(void **parser, u64 *unread)
{
	struct http1 *conn = *parser;
	void *next = conn->upgraded ?
			     http2_open_upgraded(conn->listener, conn->owner, conn->upgraded) :
			     NULL;

	conn->upgraded = NULL;
	if (!next)
		return NULL;
	*unread = conn->unread;
	*parser = next;
	http1_free(conn);
	return &http2_protocol;
}

const struct protocol http1_protocol = {
	.open = http1_open,
	.feed = http1_feed,
	.end = http1_end,
	.skippable = http1_skippable,
	.busy = http1_busy,
	.upgrade = http1_upgrade,
	.free = http1_free,
};
