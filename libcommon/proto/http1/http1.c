// SPDX-License-Identifier: MIT
/*
 * Pairs the requests and responses of an HTTP/1.x connection, which only their order relates.
 *
 * After joining late or after a gap, the parser has to find a message boundary. A body can hold
 * anything, requests included, so it never searches inside bytes. It tries to read a request only
 * at a *turn*, the first bytes after some went the other way. That request is *in doubt* until a
 * status line answers it. Unanswered, it is reported only if it has a Host field, as real ones do.
 *
 * The parser then also cannot know how many earlier requests still wait for their responses. It
 * assumes none, unless the connection has been seen to pipeline. In that case it reports requests
 * without their responses, until none that it knows of is waiting and there has been a quiet spell.
 */
#include "proto/http1/http1.h"

#include "proto/http1/message.h"
#include "proto/http2/http2.h"
#include "util/clock.h"

#define PIPELINE_MAX 4096
#define QUIET_SPELL NS_PER_SEC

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
	struct exchange *upgraded;  /* its response will come in HTTP/2 */
	struct exchange *half_read; /* stands for a request line that has come only in part */
	u64 active_at;		    /* the time of the latest piece; 0 if unknown */
	u64 unread;		    /* of the last piece */
	u16 depth;
	u8 tries;
	enum sync sync : 8;
	enum join join : 8;
	enum direction requests : 8; /* the way that they go */
	enum direction latest : 8;
	bool has_responded; /* a final response has begun since the last turn or break */
	bool is_counting;   /* see count_missed_responses() */
	bool fed;
	bool joined_late; /* we have not followed every message from the start */
	bool knows_depth; /* no request is waiting but those in the queue */
	bool pipelines;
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

static void remove_oldest(struct http1 *conn)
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

/* Whether the next response may be that of a request which we never saw. */
static bool is_ambiguous(const struct http1 *conn)
{
	return conn->pipelines && !conn->knows_depth;
}

static void count_response(struct http1 *conn)
{
	conn->pipelines |= conn->has_responded;
	conn->has_responded = true;
}

static void report_oldest(struct http1 *conn)
{
	struct exchange *exchange = conn->oldest;

	if (is_ambiguous(conn)) {
		conn->listener->unmatched++;
		exchange_forget_response(exchange);
		if (exchange->operation.outcome == OUTCOME_COMPLETE) {
			exchange->operation.outcome = OUTCOME_LOST;
			exchange->operation.end = 0;
		}
	}
	if (exchange != conn->upgraded)
		conn->listener->ended(conn->listener, conn->owner, exchange);
	remove_oldest(conn);
}

/* Returns as listener_drop() does. */
static bool drop_oldest(struct http1 *conn)
{
	bool is_accounted = listener_drop(conn->listener, conn->owner, conn->oldest);

	remove_oldest(conn);
	return is_accounted;
}

static void drop_half_read(struct http1 *conn, bool was_request)
{
	if (!conn->half_read)
		return;
	conn->half_read->is_credible = was_request;
	listener_drop(conn->listener, conn->owner, conn->half_read);
	exchange_free(conn->half_read);
	conn->half_read = NULL;
}

/* Empties the queue, of exchanges that will get no further, and waits for a turn. */
static void give_up(struct http1 *conn, enum outcome outcome, u64 time)
{
	while (conn->oldest) {
		if (!conn->answered) {
			conn->oldest->operation.outcome = outcome;
			conn->oldest->operation.end = time;
		}
		if (conn->oldest->is_credible)
			report_oldest(conn);
		else
			conn->listener->unpaired += !drop_oldest(conn);
	}
	drop_half_read(conn, false);
	message_reset(&conn->messages[HTTP_REQUEST], HTTP_REQUEST);
	message_reset(&conn->messages[HTTP_RESPONSE], HTTP_RESPONSE);
	conn->requests_lost = false;
	conn->joined_late = true;
	conn->knows_depth = false;
	conn->sync = SEEKING;
}

static void lose_place(struct http1 *conn)
{
	conn->listener->breaks += conn->proven && conn->sync == SURE && !conn->requests_lost;
	conn->has_responded = false;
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
 * In doubt, a second request before any response suggests that we are reading a body. It is taken
 * for pipelining only if the first is credible, or if both came in one call after a turn.
 */
static bool may_be_request(const struct http1 *conn, struct slice method)
{
	if (conn->sync == SURE)
		return true;
	if (conn->oldest && !conn->newest->is_credible &&
	    (conn->join == JOIN_ANYWHERE ||
	     conn->newest->operation.origin.time != conn->messages[HTTP_REQUEST].start))
		return false;
	return is_common_method(method);
}

static struct exchange *new_exchange(const struct http1 *conn, const struct message_part *line,
				     const struct piece *piece)
{
	enum role role = conn->requests == DIR_IN ? ROLE_SERVER : ROLE_CLIENT;
	const struct message *request = &conn->messages[HTTP_REQUEST];
	struct exchange *exchange = exchange_new(role, line->method, line->target);

	if (!exchange)
		return NULL;
	operation_set_start(&exchange->operation, exchange->role, request->since, request->start);
	exchange->operation.origin = piece->origin;
	exchange->protocol = line->protocol;
	exchange->is_credible = conn->sync == SURE;
	exchange->joined_late = conn->joined_late;
	return exchange;
}

static bool enqueue(struct http1 *conn, const struct message_part *line, const struct piece *piece)
{
	struct exchange *exchange;

	drop_half_read(conn, false);
	if (conn->depth == PIPELINE_MAX || !may_be_request(conn, line->method))
		return false;
	exchange = new_exchange(conn, line, piece);
	if (!exchange)
		return false;
	conn->pipelines |= conn->oldest != NULL;
	*(conn->newest ? &conn->newest->next : &conn->oldest) = exchange;
	conn->newest = exchange;
	conn->depth++;
	conn->request_open = true;
	listener_open(conn->listener, conn->owner, exchange);
	return true;
}

/* A client that stalls inside its request line has a request open, too. */
static void open_half_read(struct http1 *conn, const struct piece *piece)
{
	struct message_part line;

	if (conn->half_read || conn->sync != SURE || conn->requests_lost ||
	    !message_peek_request(&conn->messages[HTTP_REQUEST], &line) ||
	    !is_common_method(line.method) || !line.target.len || line.target.data[0] != '/')
		return;
	conn->half_read = new_exchange(conn, &line, piece);
	if (!conn->half_read)
		return;
	conn->half_read->url_cut |= line.is_partial;
	listener_open(conn->listener, conn->owner, conn->half_read);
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
		conn->newest->is_credible |=
			conn->messages[HTTP_REQUEST].has_host && !conn->newest->may_miss_response;
		if (conn->newest->is_credible && conn->listener->begun)
			conn->listener->begun(conn->listener, conn->owner, conn->newest);
		break;
	case MESSAGE_END:
		end_request(conn);
		break;
	case MESSAGE_MALFORMED:
		/* Otherwise enqueue_half_read() takes it, if it is answered. */
		if (conn->sync != SURE)
			lose_requests(conn);
		break;
	default:
		lose_requests(conn);
	}
}

/* A server that finds a request line too long, too slow or malformed answers without the rest. */
static void enqueue_half_read(struct http1 *conn, const struct piece *piece)
{
	struct message_part line;

	if (conn->sync != SURE || !message_peek_request(&conn->messages[HTTP_REQUEST], &line) ||
	    !enqueue(conn, &line, piece))
		return;
	conn->newest->url_cut |= line.is_partial;
	conn->request_open = false;
	conn->requests_lost = true;
}

static void begin_response(struct http1 *conn, const struct message_part *line,
			   const struct piece *piece)
{
	conn->interim = line->status < 200 && line->status != 101;
	if (!conn->interim)
		count_response(conn);
	if (!conn->oldest)
		enqueue_half_read(conn, piece);
	if (!conn->oldest || conn->answered) {
		conn->listener->unpaired++;
		give_up(conn, OUTCOME_LOST, 0);
		return;
	}
	if (conn->sync == IN_DOUBT) {
		for (struct exchange *each = conn->oldest; each; each = each->next)
			each->is_credible = true;
	}
	conn->sync = SURE;
	conn->proven = true;
	if (!conn->oldest->bytes[HTTP_RESPONSE])
		conn->oldest->first_byte = conn->messages[HTTP_RESPONSE].start;
	if (!conn->interim)
		conn->oldest->status = line->status;
}

static bool begins_response(const struct piece *piece)
{
	return piece->data && piece->len >= 7 && memcmp(piece->data, "HTTP/1.", 7) == 0;
}

static bool begins_final_response(const struct piece *piece)
{
	const size_t status_at = strlen("HTTP/1.1 ");

	return begins_response(piece) && piece->len > status_at && piece->data[status_at] != '1';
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

/* @rest is what follows the response in its piece, or NULL. */
static void end_response(struct http1 *conn, const struct piece *rest)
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
		conn->pipelines |= conn->answered && rest && begins_final_response(rest);
		settle(conn);
		return;
	}
	report_oldest(conn);
	/* What seemed to follow the request was already the tunnel's. */
	while (conn->oldest) {
		conn->oldest->is_credible = false;
		drop_oldest(conn);
	}
	drop_half_read(conn, false);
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
		end_response(conn, piece);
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
	if (side == HTTP_REQUEST)
		open_half_read(conn, &piece);
	conn->unread = piece.len;
}

/* A request that was read before the run has an exchange with no method or URL. */
static void add_missed_request(struct http1 *conn, const struct piece *piece)
{
	struct exchange *exchange = exchange_new(ROLE_SERVER, (struct slice){}, (struct slice){});

	if (!exchange)
		return;
	exchange->operation.origin = piece->origin;
	exchange->is_credible = true;
	conn->oldest = conn->newest = exchange;
	conn->depth = 1;
	conn->requests = DIR_IN;
	conn->sync = SURE;
	conn->joined_late = true;
	listener_open(conn->listener, conn->owner, exchange);
}

static void try_for_request(struct http1 *conn, const struct piece *piece)
{
	if (!piece->data)
		return;
	if (begins_response(piece)) {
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
	conn->joined_late |= conn->sync != SURE;
	conn->knows_depth |= conn->sync == SURE;
	follow(conn, *piece);
}

/* While seeking: follows the responses to requests that we missed, only to count them. */
static void count_missed_responses(struct http1 *conn, struct piece piece, bool turn)
{
	struct message *response = &conn->messages[HTTP_RESPONSE];

	if (turn) {
		message_reset(response, HTTP_RESPONSE);
		conn->is_counting = begins_final_response(&piece);
	}
	while (conn->is_counting) {
		struct message_part part;
		enum message_event event = message_read(response, &piece, &(strings_t){}, &part);

		if (event == MESSAGE_NEEDS_MORE)
			break;
		if (event == MESSAGE_BEGIN)
			count_response(conn);
		if (event == MESSAGE_END || event == MESSAGE_BROKEN)
			message_reset(response, HTTP_RESPONSE);
		conn->is_counting = event != MESSAGE_BROKEN;
	}
}

/* Notes what the timing and order of the pieces say about requests that we never saw. */
static void watch_traffic(struct http1 *conn, const struct piece *piece, bool turn)
{
	u64 time = piece->since ?: piece->origin.time;

	if (piece->data && !conn->oldest && conn->active_at &&
	    time >= conn->active_at + QUIET_SPELL)
		conn->knows_depth = true;
	conn->active_at = piece->origin.time;
	conn->has_responded &= !turn;
	if (conn->sync != SEEKING)
		return;
	/* Unless they are the next request, these bytes are skipped. */
	conn->knows_depth &= turn && piece->data && !begins_response(piece);
	count_missed_responses(conn, *piece, turn);
}

static bool http1_feed(void *parser, const struct piece *piece)
{
	struct http1 *conn = parser;
	bool turn = !conn->fed || piece->direction != conn->latest;
	enum sync before;
	bool was_answer;

	if (!piece->len)
		return conn->sync != FINISHED;
	if (conn->join == JOIN_AT_ANSWER && !conn->fed && begins_final_response(piece))
		add_missed_request(conn, piece);
	/* The request that we missed may have been a HEAD, or may still be coming. */
	if (conn->join == JOIN_AT_ANSWER && piece->direction == DIR_IN)
		give_up(conn, OUTCOME_LOST, 0);
	before = conn->sync;
	was_answer = before == IN_DOUBT && piece->direction != conn->requests;
	watch_traffic(conn, piece, turn);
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
		end_response(conn, NULL);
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
	while (conn->oldest)
		conn->listener->unpaired += !drop_oldest(conn);
	drop_half_read(conn, true);
	message_reset(&conn->messages[HTTP_REQUEST], HTTP_REQUEST);
	message_reset(&conn->messages[HTTP_RESPONSE], HTTP_RESPONSE);
	if (conn->upgraded)
		listener_drop(conn->listener, conn->owner, conn->upgraded);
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
