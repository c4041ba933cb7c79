// SPDX-License-Identifier: MIT
/*
 * Pairs the commands and replies of a Redis connection, which only their order relates. Pushes,
 * published messages and MONITOR's feed answer nothing, and CLIENT REPLY turns replies off.
 *
 * After joining late or after a gap, the parser looks for a command only at a *turn*, the first
 * bytes after some went the other way. Earlier commands may then still wait for their
 * replies; proto/db/pairing.h deals with that.
 */
#include "proto/redis/redis.h"

#include <stdlib.h>

#include "bpf/net/redis.h"
#include "proto/db/pairing.h"
#include "proto/redis/command.h"
#include "proto/redis/reply.h"

#define REDIS_PIPELINE_MAX 16384
#define REDIS_WAITING_MAX 65536 /* on all connections */

/* A connection whose commands get no RESP in return this often speaks something else. */
#define REDIS_TRIES_MAX 16

/* A command that waits for its reply. */
struct call {
	struct call *next;
	struct query *query;
	unsigned int traits;
	u32 confirmations; /* still due, for a subscription */
	u64 unlisted;	   /* commands that came after it, for which there was no room */
	bool is_announced;
};

/* Replies that came while no command was waiting. */
struct surplus {
	u64 time; /* of the last */
	u32 count;
	bool has_error;
};

struct redis {
	struct query_listener *listener;
	void *owner;
	struct command command;
	struct reply reply;
	struct call *oldest, *newest;
	struct surplus surplus;
	struct pairing pairing;
	u64 unlisted; /* such commands that come before @oldest */
	u32 depth;
	u8 tries;
	enum direction commands : 8; /* the way that they go */
	enum direction latest : 8;
	bool at_start; /* nothing has passed yet */
	bool fed;
	bool follows;	    /* else it waits for a turn */
	bool is_finished;   /* not Redis, or a replication link */
	bool proven;	    /* a reply has confirmed the protocol and @commands */
	bool knows_depth;   /* no command is waiting but those in the queue */
	bool is_subscribed; /* in RESP2 */
	bool replies_off;
	bool skips_reply; /* of the next command */
};

static size_t calls_waiting;

static bool is_waiting(const struct redis *conn)
{
	return conn->oldest || conn->unlisted;
}

static void announce(struct redis *conn, struct call *call)
{
	if (!call->is_announced)
		conn->listener->opened(conn->listener, conn->owner, call->query);
	call->is_announced = true;
}

static void remove_oldest(struct redis *conn)
{
	struct call *call = conn->oldest;

	conn->oldest = call->next;
	if (!conn->oldest)
		conn->newest = NULL;
	conn->unlisted += call->unlisted;
	conn->depth--;
	calls_waiting--;
	query_free(call->query);
	free(call);
}

static void drop_calls(struct redis *conn)
{
	for (; conn->oldest; remove_oldest(conn)) {
		if (conn->oldest->is_announced)
			conn->listener->dropped(conn->listener, conn->owner, conn->oldest->query);
	}
	conn->listener->unpaired += conn->proven ? conn->unlisted : 0;
	conn->unlisted = 0;
}

static void report(struct redis *conn, struct query *query, enum outcome outcome, u64 time)
{
	query->operation.outcome = outcome;
	query->operation.end = time;
	conn->listener->ended(conn->listener, conn->owner, query);
}

static void forget_command(struct redis *conn)
{
	query_free(conn->command.query);
	command_reset(&conn->command);
}

/* The surplus answered commands that we never saw. */
static void write_off_surplus(struct redis *conn)
{
	if (!conn->surplus.count)
		return;
	conn->listener->unpaired += conn->surplus.count;
	conn->surplus = (struct surplus){};
	pairing_note_stray(&conn->pairing);
	conn->knows_depth = false;
	conn->replies_off = false;
}

static void stop_following(struct redis *conn)
{
	drop_calls(conn);
	forget_command(conn);
	write_off_surplus(conn);
	pairing_reset(&conn->pairing);
	conn->reply = (struct reply){};
	conn->follows = false;
	conn->knows_depth = false;
	conn->skips_reply = false;
}

static void lose_place(struct redis *conn)
{
	conn->listener->breaks += conn->proven;
	if (!conn->proven && ++conn->tries == REDIS_TRIES_MAX)
		conn->is_finished = true;
	stop_following(conn);
}

/* Follows CLIENT REPLY and RESET, and says whether the server will answer the command. */
static bool expects_reply(struct redis *conn)
{
	enum reply_mode mode = conn->command.reply_mode;
	bool is_skipped = conn->skips_reply;

	conn->skips_reply = mode == REPLY_MODE_SKIP;
	if (mode == REPLY_MODE_ON) {
		/* Replies may have been turned off before we joined. */
		if (!conn->replies_off && !conn->knows_depth && is_waiting(conn)) {
			drop_calls(conn);
			pairing_reset(&conn->pairing);
		}
		conn->replies_off = false;
		return true;
	}
	if (mode == REPLY_MODE_OFF || conn->command.traits & REDIS_RESETS)
		conn->replies_off = mode == REPLY_MODE_OFF;
	return !conn->replies_off && !conn->skips_reply && !is_skipped;
}

/* One thread can read a reply before another has returned from sending its command. */
static void report_overtaken(struct redis *conn, struct query *query)
{
	struct surplus surplus = conn->surplus;

	conn->surplus.count--;
	conn->surplus.has_error &= conn->surplus.count > 0;
	conn->listener->opened(conn->listener, conn->owner, query);
	if (surplus.has_error) {
		report(conn, query, OUTCOME_LOST, 0);
		return;
	}
	query_set_status(query, (struct slice){ QUERY_OK, strlen(QUERY_OK) });
	report(conn, query, OUTCOME_COMPLETE, surplus.time);
}

static void enqueue(struct redis *conn)
{
	struct command *command = &conn->command;
	bool has_room = conn->depth < REDIS_PIPELINE_MAX && calls_waiting < REDIS_WAITING_MAX;
	struct call *call = has_room ? malloc(sizeof(*call)) : NULL;

	if (!call) {
		if (command->traits & REDIS_SUBSCRIPTION)
			lose_place(conn);
		else
			++*(conn->newest ? &conn->newest->unlisted : &conn->unlisted);
		return;
	}
	/* Without channels, UNSUBSCRIBE ends at its first confirmation. The rest answer nothing. */
	*call = (struct call){ .query = command->query,
			       .traits = command->traits,
			       .confirmations = max(command->words - 1, 1U) };
	command->query = NULL;
	*(conn->newest ? &conn->newest->next : &conn->oldest) = call;
	conn->newest = call;
	conn->depth++;
	calls_waiting++;
	/* Memcached and others have inline commands of the same names, so a reply must prove it. */
	if (conn->proven || !command->is_inline)
		announce(conn, call);
}

static void on_command(struct redis *conn)
{
	struct query *query = conn->command.query;

	if (conn->command.traits & REDIS_REPLICATION) {
		stop_following(conn);
		conn->is_finished = true;
	} else if (!expects_reply(conn)) {
		conn->listener->opened(conn->listener, conn->owner, query);
		report(conn, query, OUTCOME_COMPLETE, 0);
	} else if (conn->surplus.count) {
		report_overtaken(conn, query);
	} else {
		enqueue(conn);
	}
}

static bool begin_command(struct redis *conn, const struct piece *piece)
{
	struct query *query = query_new(
		"redis", conn->commands == DIR_IN ? ROLE_SERVER : ROLE_CLIENT, &conn->pairing);

	if (!query)
		return false;
	operation_set_start(&query->operation, query->role, piece->since, piece->origin.time);
	query->operation.origin = piece->origin;
	conn->command.query = query;
	conn->command.reveals = conn->listener->reveals;
	return true;
}

static void read_commands(struct redis *conn, struct piece piece, bool is_turn)
{
	if (conn->commands == DIR_IN || piece.since > conn->surplus.time ||
	    (is_turn && !piece.since))
		write_off_surplus(conn);
	while (piece.len && conn->follows) {
		enum command_event event = conn->command.query || begin_command(conn, &piece) ?
						   command_read(&conn->command, &piece) :
						   COMMAND_BROKEN;

		if (event == COMMAND_NEEDS_MORE)
			return;
		if (event == COMMAND_BROKEN)
			lose_place(conn);
		else if (conn->command.words)
			on_command(conn);
		forget_command(conn);
	}
}

static void answer_oldest(struct redis *conn, u64 time)
{
	struct query *query = conn->oldest->query;

	if (conn->oldest->traits & REDIS_RESETS)
		conn->is_subscribed = false;
	reply_describe(&conn->reply, query);
	query->has_rows &= !(conn->oldest->traits & (REDIS_SUBSCRIPTION | REDIS_WHILE_SUBSCRIBED));
	report(conn, query, OUTCOME_COMPLETE, time);
	remove_oldest(conn);
}

static void on_confirmation(struct redis *conn, u64 time)
{
	struct call *call = conn->oldest;
	size_t len = strlen(conn->reply.text);

	conn->is_subscribed = conn->reply.type == '*' && !conn->reply.ends_with_zero;
	if (call && !conn->unlisted && call->traits & REDIS_SUBSCRIPTION &&
	    call->query->statement.len >= len &&
	    !strncasecmp(call->query->statement.data, conn->reply.text, len) &&
	    !--call->confirmations)
		answer_oldest(conn, time);
}

/* In RESP2, a list that begins with the word "message" can also be a command's result. */
static bool is_unasked(const struct redis *conn, unsigned int traits)
{
	const struct reply *reply = &conn->reply;

	if (reply->type == '>' || reply_is_monitor_line(reply))
		return true;
	return reply_is_publication(reply) &&
	       (conn->is_subscribed || !is_waiting(conn) ||
		traits & (REDIS_SUBSCRIPTION | REDIS_WHILE_SUBSCRIBED));
}

static void on_reply(struct redis *conn, u64 time)
{
	const struct reply *reply = &conn->reply;
	unsigned int traits = conn->oldest && !conn->unlisted ? conn->oldest->traits : 0;

	for (struct call *call = conn->oldest; call && !conn->proven; call = call->next)
		announce(conn, call);
	conn->proven = true;
	if (reply_is_confirmation(reply) &&
	    (reply->type == '>' || conn->is_subscribed || !(traits & REDIS_ANY_REPLY))) {
		on_confirmation(conn, time);
	} else if (is_unasked(conn, traits)) {
		conn->is_subscribed |= reply->type == '*';
	} else if (conn->unlisted) {
		conn->unlisted--;
		conn->listener->unpaired++;
	} else if (conn->oldest) {
		answer_oldest(conn, time);
		/* In a transaction, its confirmations would overflow the reply to EXEC. */
		if (traits & REDIS_SUBSCRIPTION && reply->type == '+')
			lose_place(conn);
	} else {
		conn->surplus.count++;
		conn->surplus.time = time;
		conn->surplus.has_error |= reply_is_error(reply);
		/* While the pairing is sure, it is more likely to have overtaken its command. */
		if (!conn->pairing.is_sure)
			pairing_note_stray(&conn->pairing);
	}
}

static void read_replies(struct redis *conn, struct piece piece)
{
	while (conn->follows) {
		enum reply_event event = reply_read(&conn->reply, &piece);

		if (event == REPLY_NEEDS_MORE)
			return;
		if (event == REPLY_BROKEN)
			lose_place(conn);
		else
			on_reply(conn, piece.origin.time);
		conn->reply = (struct reply){};
	}
}

/* A first command may come in parts, or be unknown. */
static bool may_begin_connection(const struct piece *piece)
{
	return piece->data && *piece->data == '*' &&
	       redis_begins_array((const u8 *)piece->data, piece->len);
}

static void try_for_command(struct redis *conn, const struct piece *piece)
{
	if (conn->proven && piece->direction != conn->commands)
		return;
	if (!command_begins(piece) && !(conn->at_start && may_begin_connection(piece)))
		return;
	conn->commands = piece->direction;
	conn->follows = true;
	conn->knows_depth |= conn->at_start;
}

static bool redis_feed(void *parser, const struct piece *piece)
{
	struct redis *conn = parser;
	bool is_turn = !conn->fed || piece->direction != conn->latest;

	if (!piece->len || conn->is_finished)
		return !conn->is_finished;
	/* What we took for a command may have been a reply: a list that begins with such a word. */
	if (conn->follows && !conn->proven && !conn->knows_depth && is_turn &&
	    piece->direction != conn->commands && command_begins(piece))
		lose_place(conn);
	if (!conn->follows && is_turn)
		try_for_command(conn, piece);
	if (conn->follows && piece->direction == conn->commands)
		read_commands(conn, *piece, is_turn);
	else
		read_replies(conn, *piece);
	conn->at_start = false;
	conn->fed = true;
	conn->latest = piece->direction;
	return !conn->is_finished;
}

static void redis_end(void *parser, enum direction direction, bool clean __maybe_unused, u64 time)
{
	struct redis *conn = parser;

	/* A client may shut its half and still be answered. */
	if (direction == conn->commands)
		return;
	pairing_close(&conn->pairing);
	for (; conn->oldest && conn->oldest->is_announced; remove_oldest(conn))
		report(conn, conn->oldest->query, OUTCOME_ABORTED, time);
	stop_following(conn);
}

static u64 redis_skippable(const void *parser, enum direction direction)
{
	const struct redis *conn = parser;

	if (direction == conn->commands)
		return command_skippable(&conn->command);
	/* The code of a bulk error is in its text. */
	if (conn->reply.type == '!' || !(conn->proven || conn->knows_depth))
		return 0;
	return resp_skippable(&conn->reply.reader);
}

static bool redis_busy(const void *parser)
{
	return is_waiting(parser);
}

static void *redis_open(void *listener, void *owner, enum join join)
{
	struct redis *conn = calloc(1, sizeof(*conn));

	if (!conn)
		return NULL;
	conn->listener = listener;
	conn->owner = owner;
	conn->pairing = pairing_after(join);
	conn->at_start = join == JOIN_AT_START;
	return conn;
}

static void redis_free(void *parser)
{
	stop_following(parser);
	free(parser);
}

const struct protocol redis_protocol = {
	.claims = command_begins,
	.claims_start = may_begin_connection,
	.open = redis_open,
	.feed = redis_feed,
	.end = redis_end,
	.skippable = redis_skippable,
	.busy = redis_busy,
	.free = redis_free,
};
