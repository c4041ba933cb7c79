// SPDX-License-Identifier: MIT
/*
 * Follows the streams of an HTTP/2 connection (RFC 9113).
 *
 * Pseudo-headers tell requests from responses, and so give the role; a connection can therefore be
 * joined anywhere. While the frame boundaries are only a guess, a request is credible only if it
 * has the method and scheme that real ones have, or if a response on its stream confirms it.
 */
#include "proto/http2/http2.h"

#include "proto/http2/frame.h"
#include "proto/http2/hpack.h"
#include "util/map.h"

#define OPEN_STREAMS_MAX 4096

/* A connection with this many useless pieces and no exchange speaks something else. */
#define MISSES_MAX 1024

struct stream {
	struct exchange *exchange;
	u32 id;
	bool ended[2]; /* by side */
	bool requested;
};

struct http2 {
	struct listener *listener;
	void *owner;
	struct frame_reader readers[2]; /* by direction */
	struct hpack tables[2];
	struct map streams;
	u32 first_id; /* we have seen the client open every stream from this one */
	u32 last_id;  /* to this one */
	unsigned int misses;
	enum direction requests; /* the way that they go, if @knows_role */
	bool knows_role;
	bool proven; /* a response has met its request */
	bool in_doubt;
	bool joined_late;
};

/* A header block that is being decoded. */
struct head {
	struct http2 *conn;
	const struct frame *frame;
	enum direction direction;
	struct stream *stream; /* once @placed; NULL if the block is of no use */
	struct buf method;
	struct buf path;
	struct buf authority;
	unsigned int status;
	bool is_request;
	bool has_scheme;
	bool placed;
};

static enum http_side side_of(const struct http2 *conn, enum direction direction)
{
	return direction == conn->requests ? HTTP_REQUEST : HTTP_RESPONSE;
}

static struct stream *find_stream(struct http2 *conn, u32 id)
{
	return map_find(&conn->streams, &id, sizeof(id));
}

static void drop_stream(struct http2 *conn, struct stream *stream)
{
	exchange_free(stream->exchange);
	map_remove(&conn->streams, stream);
}

/* @outcome and @time apply unless the response has ended. */
static void close_stream(struct http2 *conn, struct stream *stream, enum outcome outcome, u64 time)
{
	struct exchange *exchange = stream->exchange;

	if (!stream->ended[HTTP_RESPONSE]) {
		exchange->operation.outcome = outcome;
		exchange->operation.end = time;
	}
	for (int side = HTTP_REQUEST; side <= HTTP_RESPONSE; side++) {
		if (outcome == OUTCOME_LOST && !stream->ended[side])
			exchange->bytes[side] = 0;
	}
	if (stream->requested && exchange->is_credible)
		conn->listener->ended(conn->listener, conn->owner, exchange);
	else if (!stream->requested || !listener_drop(conn->listener, conn->owner, exchange))
		conn->listener->unpaired++;
	drop_stream(conn, stream);
}

static void close_streams(struct http2 *conn, enum outcome outcome, u64 time)
{
	map_for_each(struct stream, stream, &conn->streams)
		close_stream(conn, stream, outcome, time);
}

/* Takes over @exchange, which may be NULL for want of memory. */
static struct stream *add_stream(struct http2 *conn, u32 id, struct exchange *exchange)
{
	struct stream *stream;

	if (conn->streams.len == OPEN_STREAMS_MAX)
		close_stream(conn, map_oldest(&conn->streams), OUTCOME_LOST, 0);
	stream = exchange ? map_add(&conn->streams, &id, sizeof(id), sizeof(*stream)) : NULL;
	if (!stream) {
		conn->listener->unpaired +=
			!exchange || !listener_drop(conn->listener, conn->owner, exchange);
		exchange_free(exchange);
		return NULL;
	}
	exchange->protocol = "HTTP/2";
	stream->exchange = exchange;
	stream->id = id;
	exchange->joined_late |= conn->joined_late;
	exchange->is_credible = !conn->in_doubt || conn->readers[conn->requests].sync == FRAME_SURE;
	return stream;
}

static struct stream *add_blank_stream(struct http2 *conn, u32 id)
{
	enum role role = conn->requests == DIR_IN ? ROLE_SERVER : ROLE_CLIENT;

	return add_stream(conn, id, exchange_new(role, (struct slice){}, (struct slice){}));
}

static void keep_field(struct head *head, struct slice name, struct slice value)
{
	/* RFC 9113, 8.2.3: a cookie may be split into crumbs. */
	exchange_add_header(head->stream->exchange, &head->conn->listener->headers,
			    head->is_request ? HTTP_REQUEST : side_of(head->conn, head->direction),
			    name, value, slice_is(name, "cookie") ? "; " : ", ");
}

static void fill_request(struct head *head)
{
	struct exchange *exchange = head->stream->exchange;
	bool is_tunnel = !head->path.len && slice_is(slice_of(&head->method), "CONNECT");

	exchange_set_request(exchange, slice_of(&head->method),
			     slice_of(is_tunnel ? &head->authority : &head->path));
	exchange->operation.origin = head->frame->origin;
	/* If the response came first, the time is only that of the sending thread's return. */
	operation_set_start(&exchange->operation, exchange->role, head->frame->since,
			    exchange->bytes[HTTP_RESPONSE] ? 0 : head->frame->origin.time);
	head->stream->requested = true;
	listener_open(head->conn->listener, head->conn->owner, exchange);
	exchange->is_credible |=
		head->method.len && head->has_scheme && !exchange->may_miss_response;
	if (head->authority.len)
		keep_field(head, (struct slice){ "host", 4 }, slice_of(&head->authority));
}

static void place_request(struct head *head)
{
	struct http2 *conn = head->conn;
	bool is_push = head->frame->header.type == FRAME_PUSH_PROMISE;
	enum direction requests = is_push ? !head->direction : head->direction;
	u32 id = is_push ? head->frame->subject : head->frame->header.stream;
	struct stream *stream = find_stream(conn, id);

	if ((conn->knows_role && requests != conn->requests) || id % 2 == is_push ||
	    (stream && stream->requested))
		return;
	conn->requests = requests;
	conn->knows_role = true;
	if (!is_push) {
		conn->first_id = conn->first_id ?: id;
		conn->last_id = max(conn->last_id, id);
	}
	head->stream = stream ?: add_blank_stream(conn, id);
	if (head->stream)
		fill_request(head);
}

/*
 * A response on an unknown stream. If that stream was reset, it has been reported already. If it is
 * newer than all requests, the response has overtaken a request that another thread is still
 * sending.
 */
static struct stream *place_unmatched(struct http2 *conn, const struct head *head)
{
	u32 id = head->frame->header.stream;

	if (conn->first_id && id % 2 && id > conn->last_id && head->direction == DIR_IN)
		return add_blank_stream(conn, id);
	if (head->status >= 200 && (!conn->first_id || id < conn->first_id || id > conn->last_id))
		conn->listener->unpaired++;
	return NULL;
}

/* Finds the block's stream, once the pseudo-headers have passed. */
static void place(struct head *head)
{
	struct http2 *conn = head->conn;
	bool is_response = !conn->knows_role || side_of(conn, head->direction) == HTTP_RESPONSE;

	if (head->placed)
		return;
	head->placed = true;
	if (head->is_request) {
		place_request(head);
		return;
	}
	if (head->frame->header.type == FRAME_PUSH_PROMISE)
		return;
	head->stream = find_stream(conn, head->frame->header.stream);
	if (!head->stream && is_response)
		head->stream = place_unmatched(conn, head);
	if (!head->stream || !is_response)
		return;
	if (head->status >= 200)
		head->stream->exchange->status = head->status;
	head->stream->exchange->is_credible = true;
	conn->proven = true;
	conn->in_doubt = false;
}

static bool parse_code(struct slice text, unsigned int *code)
{
	unsigned int value = 0;

	if (!text.len || text.len > 3)
		return false;
	for (size_t i = 0; i < text.len; i++) {
		if (text.data[i] < '0' || text.data[i] > '9')
			return false;
		value = value * 10 + text.data[i] - '0';
	}
	*code = value;
	return true;
}

static void on_pseudo_header(struct head *head, struct slice name, struct slice value)
{
	struct buf *kept = slice_is(name, ":method")	? &head->method :
			   slice_is(name, ":path")	? &head->path :
			   slice_is(name, ":authority") ? &head->authority :
							  NULL;

	if (slice_is(name, ":status"))
		parse_code(value, &head->status);
	else
		head->is_request = true;
	head->has_scheme |= slice_is(name, ":scheme");
	if (kept && !kept->len)
		buf_add(kept, value.data, value.len);
}

static void on_field(void *context, struct slice name, struct slice value)
{
	struct head *head = context;
	struct exchange *exchange;

	if (name.data[0] == ':') {
		if (!head->placed)
			on_pseudo_header(head, name, value);
		return;
	}
	place(head);
	if (!head->stream || head->status / 100 == 1)
		return;
	exchange = head->stream->exchange;
	if (slice_is(name, "grpc-status") && side_of(head->conn, head->direction) == HTTP_RESPONSE)
		exchange->has_grpc_status = parse_code(value, &exchange->grpc_status);
	keep_field(head, name, value);
}

/* Adds a frame of header fields or data to its message. @time is that of its last byte. */
static void count_frame(struct http2 *conn, struct stream *stream, enum http_side side,
			const struct frame *frame, u64 time)
{
	struct exchange *exchange = stream->exchange;

	if (stream->ended[side])
		return;
	if (side == HTTP_RESPONSE && !exchange->bytes[side])
		exchange->first_byte = frame->origin.time;
	exchange->bytes[side] += frame->bytes;
	stream->ended[side] =
		frame->header.flags & FRAME_END_STREAM || frame->header.type == FRAME_PUSH_PROMISE;
	if (side == HTTP_RESPONSE && stream->ended[side])
		exchange->operation.end = time;
	if (stream->ended[HTTP_REQUEST] && stream->ended[HTTP_RESPONSE])
		close_stream(conn, stream, OUTCOME_COMPLETE, time);
}

static void end_head(struct head *head, bool is_whole, u64 time)
{
	struct http2 *conn = head->conn;
	struct exchange *exchange = head->stream->exchange;
	enum http_side side = head->is_request ? HTTP_REQUEST : side_of(conn, head->direction);

	/* The rest of the block may have held more of any header. */
	for (size_t i = 0; !is_whole && i < exchange->header_count; i++)
		exchange->headers[i][side].cut = true;
	if (head->is_request && exchange->is_credible && conn->listener->begun)
		conn->listener->begun(conn->listener, conn->owner, exchange);
	count_frame(conn, head->stream, side, head->frame, time);
}

static void on_block(struct http2 *conn, const struct frame *frame, const struct piece *piece)
{
	struct head head = { .conn = conn, .frame = frame, .direction = piece->direction };
	struct hpack *table = &conn->tables[piece->direction];
	bool is_whole =
		hpack_decode(table, slice_of(&frame->block), on_field, &head) && !frame->cut;

	if (!is_whole) {
		hpack_forget(table);
		conn->listener->cut_blocks += conn->proven || !conn->in_doubt;
	}
	place(&head);
	if (head.stream)
		end_head(&head, is_whole, piece->origin.time);
	buf_free(&head.method);
	buf_free(&head.path);
	buf_free(&head.authority);
}

/* The sender will not act on the streams that its peer opened after the one that it names. */
static void on_goaway(struct http2 *conn, u32 last_id, const struct piece *piece)
{
	bool from_server = side_of(conn, piece->direction) == HTTP_RESPONSE;

	map_for_each(struct stream, stream, &conn->streams) {
		if (stream->id > last_id && stream->id % 2 == from_server)
			close_stream(conn, stream, OUTCOME_ABORTED, piece->origin.time);
	}
}

static void on_frame(struct http2 *conn, const struct frame *frame, const struct piece *piece)
{
	struct stream *stream = find_stream(conn, frame->header.stream);
	u8 type = frame->header.type;

	if (type == FRAME_HEADERS || type == FRAME_PUSH_PROMISE)
		on_block(conn, frame, piece);
	else if (type == FRAME_GOAWAY)
		on_goaway(conn, frame->subject, piece);
	else if (type == FRAME_DATA && stream)
		count_frame(conn, stream, side_of(conn, piece->direction), frame,
			    piece->origin.time);
	else if (type == FRAME_RST_STREAM && stream)
		close_stream(conn, stream, OUTCOME_ABORTED, piece->origin.time);
}

/* What was missed may have ended any stream, and added to the table. */
static void lose_place(struct http2 *conn, enum direction direction)
{
	conn->listener->breaks += !conn->in_doubt && conn->knows_role;
	conn->misses += !conn->proven;
	close_streams(conn, OUTCOME_LOST, 0);
	hpack_forget(&conn->tables[direction]);
	conn->first_id = 0;
	conn->last_id = 0;
	conn->knows_role = conn->proven;
	conn->in_doubt = true;
	conn->joined_late = true;
}

static bool http2_feed(void *parser, const struct piece *piece)
{
	struct http2 *conn = parser;
	struct frame_reader *reader = &conn->readers[piece->direction];
	struct piece rest = *piece;
	enum frame_event event;

	while ((event = frame_read(reader, &rest)) == FRAME_WHOLE)
		on_frame(conn, &reader->frame, piece);
	if (event == FRAME_LOST)
		lose_place(conn, piece->direction);
	return conn->misses < MISSES_MAX;
}

static void http2_end(void *parser, enum direction direction, bool clean __maybe_unused, u64 time)
{
	struct http2 *conn = parser;

	/* A client may shut its half and still be answered. */
	if (side_of(conn, direction) == HTTP_RESPONSE)
		close_streams(conn, OUTCOME_ABORTED, time);
}

static u64 http2_skippable(const void *parser, enum direction direction)
{
	const struct http2 *conn = parser;

	return conn->in_doubt ? 0 : frame_skippable(&conn->readers[direction]);
}

static bool http2_busy(const void *parser)
{
	const struct http2 *conn = parser;

	return conn->streams.len;
}

static void *http2_open(void *listener, void *owner, enum join join)
{
	struct http2 *conn = calloc(1, sizeof(*conn));

	if (!conn)
		return NULL;
	conn->listener = listener;
	conn->owner = owner;
	conn->in_doubt = join != JOIN_AT_START;
	conn->joined_late = conn->in_doubt;
	if (join == JOIN_AT_START) {
		conn->readers[DIR_IN].sync = FRAME_SURE;
		conn->readers[DIR_OUT].sync = FRAME_SURE;
		conn->first_id = 1;
	}
	return conn;
}

void *http2_open_upgraded(struct listener *listener, void *owner, struct exchange *exchange)
{
	struct http2 *conn = http2_open(listener, owner, JOIN_AT_START);
	struct stream *stream;

	if (!conn) {
		listener_drop(listener, owner, exchange);
		exchange_free(exchange);
		return NULL;
	}
	conn->requests = exchange->role == ROLE_SERVER ? DIR_IN : DIR_OUT;
	conn->knows_role = true;
	conn->last_id = 1;
	exchange->status = 0;
	stream = add_stream(conn, 1, exchange);
	if (stream) {
		stream->requested = true;
		stream->ended[HTTP_REQUEST] = true;
	}
	return conn;
}

static void http2_free(void *parser)
{
	struct http2 *conn = parser;

	map_for_each(struct stream, stream, &conn->streams) {
		if (!stream->requested || stream->ended[HTTP_RESPONSE]) {
			close_stream(conn, stream, OUTCOME_LOST, 0);
			continue;
		}
		conn->listener->unpaired +=
			!listener_drop(conn->listener, conn->owner, stream->exchange);
		drop_stream(conn, stream);
	}
	map_free(&conn->streams);
	for (int direction = DIR_IN; direction <= DIR_OUT; direction++) {
		frame_reader_reset(&conn->readers[direction]);
		hpack_forget(&conn->tables[direction]);
	}
	free(conn);
}

const struct protocol http2_protocol = {
	.claims = frame_begins,
	.open = http2_open,
	.feed = http2_feed,
	.end = http2_end,
	.skippable = http2_skippable,
	.busy = http2_busy,
	.free = http2_free,
};
