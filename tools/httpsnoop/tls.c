// SPDX-License-Identifier: MIT
/* Turns the records of bpf/net/tls.bpf.c into each session's pieces, in order. */
#include "tls.h"

#include "bpf/net/tls.h"
#include "socket.h"
#include "stream.h"
#include "trace/features.h"
#include "trace/session.h"
#include "util/clock.h"

#include "tls.skel.h"

#define HOLD_PERIOD (500 * NS_PER_MS)
#define BARREN_TURNS_MAX 64

struct session {
	struct stream stream;
	u64 held_at;
	u32 writes; /* the number of the last that has returned */
	unsigned int turns;
	enum direction latest;
	bool is_http;
	bool is_closed;
};

static struct tls_bpf *skeleton;
static struct connections sessions = { .size = sizeof(struct session), .release = stream_release };

static struct bpf_object_skeleton *open_skeleton(void)
{
	bool has_tracepoints = feature_present(FEATURE_SOCKET_TRACEPOINTS);

	skeleton = tls_bpf__open();
	if (!skeleton)
		return NULL;
	bpf_program__set_autoload(skeleton->progs.on_receive, has_tracepoints);
	bpf_program__set_autoload(skeleton->progs.on_send, has_tracepoints);
	bpf_program__set_autoload(skeleton->progs.on_call_exit, !has_tracepoints);
	bpf_program__set_autoattach(skeleton->progs.on_receive, false);
	bpf_program__set_autoattach(skeleton->progs.on_send, false);
	return skeleton->skeleton;
}

static int hook(enum direction direction, const struct bpf_program *program, struct bpf_link **link)
{
	if (!bpf_program__autoload(program) || socket_chain(direction, program))
		return 0;
	*link = bpf_program__attach(program);
	return *link ? 0 : fail_load(-errno, tls_source.name);
}

static int loaded(void)
{
	return hook(DIR_IN, skeleton->progs.on_receive, &skeleton->links.on_receive) ?:
		       hook(DIR_OUT, skeleton->progs.on_send, &skeleton->links.on_send);
}

static struct session *add_session(const struct tls_record *record)
{
	struct session *session = stream_add(&sessions, record->id, record->offsets);

	if (!session)
		return NULL;
	session->writes = record->writes;
	session->stream.pid = (pid_t)record->head.origin.pid;
	session->stream.connection.channel =
		(struct channel){ .source = tls_source.name, .tls = true };
	tls_note_readable(session->stream.pid);
	return session;
}

/* A parser that joined late would search a database's traffic for a request for ever. */
static bool is_barren(struct session *session, enum direction direction)
{
	const struct connection *connection = &session->stream.connection;

	session->is_http |=
		connection->protocol != &http1_protocol || connection_is_busy(connection);
	session->turns += direction != session->latest;
	session->latest = direction;
	return !session->is_http && session->turns > BARREN_TURNS_MAX;
}

static void feed_data(struct session *session, const struct tls_record *record, u64 time)
{
	struct piece piece = { record->direction,
			       record->copied ? (const char *)(record + 1) : NULL,
			       record->copied ?: record->skipped, record->head.origin };

	piece.origin.time = time;
	stream_feed(&session->stream, &piece);
	session->stream.connection.spent |= is_barren(session, record->direction);
	stream_advise(&session->stream, record->direction, skeleton->bss->advice);
}

static void apply(void *owner, const void *data)
{
	const struct tls_record *record = data;
	struct session *session = owner;
	u64 time = record->head.origin.time;

	stream_catch_up(&session->stream, record->offsets, record->direction);
	stream_catch_up(&session->stream, record->offsets, !record->direction);
	if (record->head.kind == TLS_DATA)
		feed_data(session, record, time);
	else if (record->head.kind == TLS_CLOSE)
		session->is_closed = true;
	else
		connection_end(&session->stream.connection, record->direction,
			       record->head.kind == TLS_EOF, time);
}

static void apply_held(struct session *session)
{
	stream_apply_held(&session->stream, apply);
}

/*
 * Go reads and writes in two goroutines, so an answer can be read before the write that it answers
 * has returned. It then waits here.
 */
static bool hold(struct session *session, const struct tls_record *record)
{
	if (!session->stream.held.len)
		session->held_at = record->head.origin.time;
	return (s32)(record->writes - session->writes) > 0 &&
	       stream_hold(&session->stream, record, sizeof(*record) + record->copied);
}

static void on_output(struct session *session, const struct tls_record *record)
{
	bool is_whole = record->is_last && record->copied;

	if (session->stream.held.len && record->head.kind == TLS_DATA) {
		/* Its return came too late to go by, and only a small write ends as it begins. */
		stream_catch_up(&session->stream, record->offsets, DIR_OUT);
		feed_data(session, record, is_whole ? record->entered : 0);
	} else {
		apply_held(session);
		apply(session, record);
	}
	if (!record->is_last)
		return;
	if ((s32)(record->writes - session->writes) > 0)
		session->writes = record->writes;
	apply_held(session);
}

/* Letting go of a session ends a response that has no length of its own. */
static void close_session(struct session *session, u64 time)
{
	struct connection *connection = &session->stream.connection;

	connection_end(connection, DIR_OUT, true, connection->ended ?: time);
	connection_close(&sessions, connection, time);
}

static void on_record(const struct record *head, size_t size __maybe_unused,
		      const struct site *site __maybe_unused)
{
	const struct tls_record *record = (const void *)head;
	struct session *session = connection_find(&sessions, record->id);

	if (!session && head->kind <= TLS_DATA)
		session = add_session(record);
	if (!session || head->kind == TLS_JOIN)
		return;
	if (head->kind == TLS_BEGIN) {
		session->stream.connection.join = JOIN_AT_START;
		session->stream.connection.channel.peer[0] = '\0';
	} else if (head->kind == TLS_PEER) {
		socket_set_peer(&session->stream.connection.channel, (const void *)(record + 1));
	} else if (record->direction == DIR_OUT) {
		on_output(session, record);
	} else if (!hold(session, record)) {
		apply_held(session);
		apply(session, record);
	}
	if (session->is_closed)
		close_session(session, head->origin.time);
}

/* Stops waiting for writes that are blocked, or whose records were lost. */
static void sweep(u64 held_before)
{
	map_for_each(struct session, session, &sessions.map) {
		if (session->held_at <= held_before)
			apply_held(session);
		if (session->is_closed)
			close_session(session, 0);
	}
}

static int tick(u64 horizon)
{
	static u64 swept_at;

	if (horizon - swept_at >= HOLD_PERIOD) {
		sweep(swept_at);
		swept_at = horizon;
	}
	return 0;
}

/* We do not know when it ended, or whether it had said all that it meant to. */
static void forget(pid_t pid)
{
	map_for_each(struct session, session, &sessions.map) {
		if (session->stream.pid != pid)
			continue;
		apply_held(session);
		connection_close(&sessions, &session->stream.connection, 0);
	}
	tls_forget_process(pid);
}

static int finish(void)
{
	sweep(~0ULL);
	connections_free(&sessions);
	return 0;
}

static void stop(void)
{
	tls_forget_processes();
	free(skeleton);
}

struct source tls_source = {
	.name = "tls",
	.open = open_skeleton,
	.loaded = loaded,
	.pick = tls_pick,
	.record = on_record,
	.tick = tick,
	.forget = forget,
	.finish = finish,
	.stop = stop,
	.scratch_room = sizeof(struct tls_record) + PIECE_BYTES,
	.text_max = 8,
};
