// SPDX-License-Identifier: MIT
/* Rewrites the records of each TLS session with its socket's times, and adds its socket's ends. */
#include "net/tls_sessions.h"

#include "net/unread.h"
#include "report/totals.h"
#include "util/clock.h"

/* How long a session and its socket wait for each other's records. */
#define RECORD_GRACE (25 * NS_PER_MS)

/* A program that has paused its input decrypts it late, even after the socket's end. */
#define PAUSE_GRACE (5 * NS_PER_SEC)
#define PAUSED_BYTES_MIN 256

/* How long a socket with data may be without a session before the user is told. */
#define WARNING_GRACE NS_PER_SEC

struct tls_socket {
	struct tied_socket tie;
	struct tls_sessions *all;
	const struct stream *stream;
	u64 data_seen_at; /* when a tick first found it with data and no session */
	bool is_judged;	  /* any warning for it has been given */
};

struct socket_end {
	u64 time; /* may be 0 */
	u64 due;  /* when to pass it on; 0 if there is none, or once that is done */
	bool has_come;
	bool is_clean;
};

struct tls_session {
	struct tied_session tie;
	u32 id;
	pid_t pid;
	struct unsent unsent;
	struct socket_end ends[2];
	u64 sent_at;	/* its socket's latest send */
	u64 written_at; /* its latest write */
	u64 read_at;	/* its latest read, */
	u64 arrival;	/* and when those bytes arrived */
	bool has_data;
	bool was_write_sent; /* the latest, by the time that it returned */
	bool is_cut;	     /* its socket ended with output unsent, so no more output counts */

	/* The library has done these, but they wait behind the unsent output. */
	bool is_shut_down;
	bool is_freed;
};

static struct tls_socket *socket_of(const struct tls_session *session)
{
	return (struct tls_socket *)session->tie.socket;
}

static struct tls_session *session_of(const struct tls_socket *socket)
{
	return (struct tls_session *)socket->tie.session;
}

static struct stream *stream_of(const struct tls_sessions *all, const struct tls_session *session)
{
	return streams_find(&all->streams, session->id);
}

static void wait_for_tick(struct tls_sessions *all, struct tls_session *session)
{
	struct tls_session **entry =
		map_ensure(&all->waiting, &session->id, sizeof(session->id), sizeof(void *));

	if (entry)
		*entry = session;
}

static void remove_session(struct tls_sessions *all, struct tls_session *session)
{
	void *entry = map_find(&all->waiting, &session->id, sizeof(session->id));

	if (entry)
		map_remove(&all->waiting, entry);
	unsent_discard(&all->unsent, &session->unsent);
	ties_forget_session(&all->ties, &session->tie);
	map_remove(&all->sessions, session);
}

/* Gives the session's stream an end for which the library made no record. */
static void send_end(struct tls_sessions *all, const struct tls_session *session,
		     enum stream_event event, enum direction direction, u64 time)
{
	const struct stream *stream = stream_of(all, session);

	if (stream)
		streams_take(&all->streams, &(struct stream_record){
						    .head = { .origin.time = time, .kind = event },
						    .offsets = { stream->offsets[DIR_IN],
								 stream->offsets[DIR_OUT] },
						    .id = session->id,
						    .written = stream->written,
						    .direction = direction });
}

static void pass_socket_end(struct tls_sessions *all, struct tls_session *session,
			    enum direction direction)
{
	struct socket_end *end = &session->ends[direction];
	u64 exit_time = process_gone_at(all->run, session->pid);

	end->due = 0;
	if (direction == DIR_OUT) {
		session->is_cut = session->unsent.oldest;
		unsent_discard(&all->unsent, &session->unsent);
		/* A process that exits without closing a session may have meant to send more. */
		if (session->is_cut || (exit_time && exit_time <= end->time))
			end->is_clean = false;
	}
	send_end(all, session, end->is_clean ? STREAM_EOF : STREAM_ERROR, direction, end->time);
}

static void pass_socket_ends(struct tls_sessions *all, struct tls_session *session, u64 horizon)
{
	for (int direction = DIR_IN; direction <= DIR_OUT; direction++) {
		if (session->ends[direction].due && session->ends[direction].due <= horizon)
			pass_socket_end(all, session, direction);
	}
}

/* Passes on what waited behind the output, if that is all gone. May free the session. */
static void settle(struct tls_sessions *all, struct tls_session *session, u64 time)
{
	if (session->unsent.oldest)
		return;
	if (session->is_shut_down)
		send_end(all, session, STREAM_EOF, DIR_OUT, time);
	session->is_shut_down = false;
	if (session->is_freed) {
		send_end(all, session, STREAM_CLOSE, DIR_IN, time);
		remove_session(all, session);
	}
}

/* Takes the peer from a socket that is surely the session's, and how that began and ended. */
static void learn_from_socket(struct tls_sessions *all, struct tls_session *session)
{
	const struct tls_socket *socket = socket_of(session);
	struct stream *stream = stream_of(all, session);

	if (!stream)
		return;
	if (session->tie.certainty < TIE_SURE)
		stream->channel.peer[0] = '\0';
	else if (socket)
		memcpy(stream->channel.peer, socket->stream->channel.peer, PEER_SIZE);
	if (socket && session->tie.certainty >= TIE_SURE)
		stream->is_refused = socket->stream->is_refused;
	if (socket && socket->stream->join == JOIN_AT_ANSWER && !stream->parser) {
		stream->join = JOIN_AT_ANSWER;
		stream->request_at = socket->stream->request_at;
	}
	/* No request comes before the third turn of a handshake. */
	if (socket && socket->tie.text.is_new && socket->tie.text.turns <= 2 && !session->has_data)
		stream->join = JOIN_AT_START;
}

static void note_call(struct tls_sessions *all, struct tls_session *session,
		      const struct tls_record *record)
{
	const struct stream_record *stream = &record->stream;
	const struct tie_event call = {
		.session = &session->tie,
		.time = stream->head.origin.time,
		.len = record->call_len,
		.goroutine = stream->goroutine & TASK_FLAG ? 0 : stream->goroutine,
		.pid = stream->head.origin.pid,
		.tid = stream->head.origin.tid,
		/* A write that fails has usually read, for the handshake. */
		.direction = record->call_len ? stream->direction : DIR_IN
	};
	const struct tied_session before = session->tie;

	ties_note_call(&all->ties, &call, record->entered);
	/* The sends of what it wrote before were not counted, if they were on this socket. */
	if (call.len && session->tie.socket != before.socket)
		unsent_flush(&all->unsent, &session->unsent);
	if (before.certainty != TIE_PROVEN && session->tie.certainty == TIE_PROVEN &&
	    call.direction == DIR_OUT)
		session->sent_at = call.time;
	learn_from_socket(all, session);
}

/* The first request also gets the time for which the handshake lay unread. */
static u64 find_arrival(struct tls_sessions *all, struct tls_session *session,
			const struct tls_record *record)
{
	struct ciphertext *text = &session->tie.socket->text;
	u64 arrived = ciphertext_decrypt(text, record->call_len, !record->fills_buffer);
	const struct stream *stream = text->handshake_wait ? stream_of(all, session) : NULL;

	if (stream && (stream->is_recognised || stream_is_busy(stream)))
		text->handshake_wait = 0;
	return arrived ? arrived - text->handshake_wait : 0;
}

/* Passes on a record that is not of output. It must not tell the stream of unsent bytes. */
static void pass_input(struct tls_sessions *all, struct tls_session *session,
		       const struct tls_record *record, u64 since)
{
	struct stream_record input = record->stream;
	const struct stream *stream;

	if (session->tie.certainty == TIE_NONE)
		unsent_flush(&all->unsent, &session->unsent);
	stream = session->unsent.oldest || session->is_cut ? stream_of(all, session) : NULL;
	if (stream)
		input.offsets[DIR_OUT] = stream->offsets[DIR_OUT];
	input.since = since;
	streams_take_apart(&all->streams, &input, record + 1);
}

static void take_input(struct tls_sessions *all, struct tls_session *session,
		       const struct tls_record *record)
{
	u64 time = record->stream.head.origin.time;

	if (record->call_len) {
		session->read_at = time;
		session->arrival = session->tie.socket ? find_arrival(all, session, record) : 0;
		if (session->tie.certainty == TIE_NONE)
			unread_note_untied(all->run, &record->stream.head.origin);
	}
	pass_input(all, session, record, time == session->read_at ? session->arrival : 0);
}

static void take_output(struct tls_sessions *all, struct tls_session *session,
			const struct tls_record *record)
{
	if (session->is_cut)
		return;
	/* A send since the write's first attempt shows that the library waits for its socket. */
	if (record->call_len)
		session->was_write_sent = session->sent_at >= record->stream.since;
	/* Its socket may also have been evicted, or closed long ago. */
	if (session->was_write_sent || (session->tie.certainty != TIE_NONE &&
					!session->tie.socket && !session->ends[DIR_OUT].due)) {
		unsent_flush(&all->unsent, &session->unsent);
		streams_take_apart(&all->streams, &record->stream, record + 1);
		return;
	}
	unsent_add(&all->unsent, &session->unsent, record);
	session->written_at = record->stream.head.origin.time;
	if (session->tie.certainty < TIE_SURE)
		wait_for_tick(all, session);
}

/* Bytes that a filling ring had no room for are lost, unless they lay inside a known body. */
static void count_if_lost(const struct tls_sessions *all, const struct tls_session *session,
			  const struct stream_record *record)
{
	const struct stream *stream = stream_of(all, session);
	enum direction direction = record->direction;

	if (stream && stream->parser)
		totals.lost += record->offsets[direction] + record->skipped >
			       stream->offsets[direction] +
				       stream->protocol->skippable(stream->parser, direction);
}

/* For the first clear text of a session whose beginning was not seen, though its socket's was. */
static void check_late_join(struct tls_sessions *all, struct tls_session *session,
			    const struct tls_record *record)
{
	const struct ciphertext *text = &session->tie.socket->text;
	struct stream *stream = stream_of(all, session);

	if (!stream || stream->join == JOIN_AT_START || !text->is_new)
		return;
	if (record->stream.direction != text->first || !record->call_len ||
	    ciphertext_after_hello(text) > record->call_len + TLS_HANDSHAKE_REST_MAX)
		unread_warn_if_late(all->run, session->pid);
	else if (ciphertext_after_hello(text) <=
		 record->call_len + TLS_FINISHED_MAX + TLS_OVERHEAD_1_3)
		stream->join = JOIN_AT_START;
}

static void take_data(struct tls_sessions *all, struct tls_session *session,
		      const struct tls_record *record)
{
	if (record->call_len)
		note_call(all, session, record);
	if (!session->has_data && session->tie.socket)
		check_late_join(all, session, record);
	session->has_data = true;
	if (record->lacked_room)
		count_if_lost(all, session, &record->stream);
	(record->stream.direction == DIR_IN ? take_input : take_output)(all, session, record);
}

static void take_end(struct tls_sessions *all, struct tls_session *session,
		     const struct tls_record *record)
{
	const struct stream_record *end = &record->stream;
	bool is_close = end->head.kind == STREAM_CLOSE;

	if (is_close || end->direction == DIR_IN)
		pass_socket_ends(all, session, ~0ULL);
	if (session->tie.certainty == TIE_NONE || end->head.kind == STREAM_ERROR)
		unsent_flush(&all->unsent, &session->unsent);
	if (session->unsent.oldest && is_close) {
		session->is_freed = true;
	} else if (session->unsent.oldest && end->direction == DIR_OUT) {
		session->is_shut_down = true;
	} else {
		pass_input(all, session, record, 0);
		if (is_close)
			remove_session(all, session);
	}
}

static struct tls_session *find_or_add(struct tls_sessions *all, const struct stream_record *record)
{
	struct tls_session *session = map_find(&all->sessions, &record->id, sizeof(record->id));

	if (session) {
		map_touch(&all->sessions, session);
		return session;
	}
	if (all->sessions.len == STREAMS_MAX)
		remove_session(all, map_oldest(&all->sessions));
	session = map_add(&all->sessions, &record->id, sizeof(record->id), sizeof(*session));
	if (session) {
		session->id = record->id;
		session->pid = (pid_t)record->head.origin.pid;
	}
	return session;
}

void tls_sessions_take(struct tls_sessions *all, const struct tls_record *record)
{
	const struct stream_record *stream = &record->stream;
	struct tls_session *session = find_or_add(all, stream);

	if (!session) {
		totals.lost++;
	} else if (stream->head.kind == STREAM_OPEN) {
		/* An object whose handshake failed can be used again, on another socket. */
		if (session->tie.certainty != TIE_NONE)
			ties_forget_session(&all->ties, &session->tie);
		unsent_discard(&all->unsent, &session->unsent);
		*session = (struct tls_session){ .id = session->id, .pid = session->pid };
		streams_take_apart(&all->streams, stream, NULL);
	} else if (stream->head.kind == TLS_EMPTY_CALL) {
		note_call(all, session, record);
	} else if (stream->head.kind == STREAM_DATA) {
		take_data(all, session, record);
	} else {
		take_end(all, session, record);
	}
}

static void *open_socket(void *listener, void *owner, enum join join)
{
	struct tls_sessions *all = listener;
	struct tls_socket *socket = map_add(&all->sockets, &owner, sizeof(owner), sizeof(*socket));

	if (socket)
		*socket =
			(struct tls_socket){ { .text.is_new = join == JOIN_AT_START }, all, owner };
	return socket;
}

static bool feed_socket(void *parser, const struct piece *piece)
{
	struct tls_socket *socket = parser;
	struct tls_sessions *all = socket->all;
	struct tls_session *session;

	ciphertext_add(&socket->tie.text, piece);
	ties_note_socket(&all->ties, &socket->tie, piece);
	session = session_of(socket);
	if (!session || piece->direction == DIR_IN)
		return true;
	session->sent_at = max(session->sent_at, piece->origin.time);
	if (session->unsent.oldest) {
		learn_from_socket(all, session);
		unsent_release(&all->unsent, &session->unsent, piece->len, piece->origin.time);
		settle(all, session, piece->origin.time);
	}
	return true;
}

/* The library may still return clear text from before the end, so that is passed on later. */
static void end_socket(void *parser, enum direction direction, bool clean, u64 time)
{
	struct tls_socket *socket = parser;
	struct tls_session *session = session_of(socket);
	bool is_paused;

	if (!session || session->tie.certainty < TIE_SURE || session->ends[direction].has_come)
		return;
	is_paused = direction == DIR_IN && session->tie.certainty != TIE_PROVEN &&
		    ciphertext_pending(&socket->tie.text) >= PAUSED_BYTES_MIN;
	session->ends[direction] = (struct socket_end){
		time, (time ?: clock_now()) + (is_paused ? PAUSE_GRACE : RECORD_GRACE), true, clean
	};
	wait_for_tick(socket->all, session);
}

static u64 nothing_skippable(const void *parser __maybe_unused,
			     enum direction direction __maybe_unused)
{
	return 0;
}

static bool socket_is_busy(const void *parser)
{
	const struct tls_socket *socket = parser;
	const struct tls_session *session = session_of(socket);
	const struct stream *stream = session ? stream_of(socket->all, session) : NULL;

	return stream && (session->unsent.oldest || stream_is_busy(stream));
}

static bool is_unread(const struct tls_socket *socket, bool is_finished)
{
	return !socket->tie.had_session && !socket->is_judged &&
	       unread_has_data(&socket->tie.text, is_finished);
}

static void judge(struct tls_socket *socket)
{
	if (is_unread(socket, true))
		unread_warn(socket->all->run, socket->stream->pid, &socket->tie.text,
			    socket->all->streams.reader.speaks);
	socket->is_judged = true;
}

static void free_socket(void *parser)
{
	struct tls_socket *socket = parser;
	struct tls_sessions *all = socket->all;

	judge(socket);
	ties_forget_socket(&all->ties, &socket->tie);
	ciphertext_free(&socket->tie.text);
	map_remove(&all->sockets, socket);
}

struct stream_reader tls_sessions_socket_reader(struct tls_sessions *all)
{
	static const struct protocol protocol = { .open = open_socket,
						  .feed = feed_socket,
						  .end = end_socket,
						  .skippable = nothing_skippable,
						  .busy = socket_is_busy,
						  .free = free_socket };

	return (struct stream_reader){ { { &protocol, all } }, .count = 1 };
}

void tls_sessions_init(struct tls_sessions *all, struct session *run, struct stream_reader clear,
		       struct channel channel)
{
	all->run = run;
	all->unsent.streams = &all->streams;
	streams_init(&all->streams, clear, channel);
}

/* No send is known to have carried its output, so that is timed by the writes. */
static void stop_waiting_for_socket(struct tls_sessions *all, struct tls_session *session)
{
	if (!session->unsent.oldest || session->tie.certainty >= TIE_SURE ||
	    (session->tie.socket && session->sent_at >= session->written_at))
		return;
	unread_note_untied(all->run,
			   &(struct origin){ .time = session->written_at, .pid = session->pid });
	unsent_flush(&all->unsent, &session->unsent);
}

/* Passes on all that is known. If the process is gone, aborts what is then still under way. */
static void end_session(struct tls_sessions *all, struct tls_session *session)
{
	u64 exit_time = process_gone_at(all->run, session->pid);
	struct stream *stream;

	stop_waiting_for_socket(all, session);
	pass_socket_ends(all, session, ~0ULL);
	stream = exit_time || session->is_freed ? stream_of(all, session) : NULL;
	if (stream)
		stream_close(&all->streams, stream, false, exit_time);
	remove_session(all, session);
}

void tls_sessions_forget(struct tls_sessions *all, const struct process *process)
{
	map_for_each(struct tls_session, session, &all->sessions) {
		if (session->pid == process->pid)
			end_session(all, session);
	}
	map_for_each(struct tls_socket, socket, &all->sockets) {
		if (socket->stream->pid == process->pid)
			judge(socket);
	}
}

/* Returns whether a later tick has to look at it again. */
static bool tick_session(struct tls_sessions *all, struct tls_session *session, u64 horizon)
{
	if (session->written_at + RECORD_GRACE <= horizon)
		stop_waiting_for_socket(all, session);
	pass_socket_ends(all, session, horizon);
	return session->ends[DIR_IN].due || session->ends[DIR_OUT].due ||
	       (session->unsent.oldest && session->tie.certainty < TIE_SURE);
}

void tls_sessions_tick(struct tls_sessions *all, u64 horizon)
{
	map_for_each(struct tls_session *, entry, &all->waiting) {
		struct tls_session *session = *entry;

		if (!tick_session(all, session, horizon))
			map_remove(&all->waiting, entry);
		settle(all, session, session->ends[DIR_OUT].time ?: session->written_at);
	}
	if (!streams_sweep(&all->streams, horizon))
		return;
	map_for_each(struct tls_socket, socket, &all->sockets) {
		if (!is_unread(socket, false))
			continue;
		socket->data_seen_at = socket->data_seen_at ?: horizon;
		if (socket->data_seen_at + WARNING_GRACE <= horizon)
			judge(socket);
	}
}

void tls_sessions_finish(struct tls_sessions *all)
{
	map_for_each(struct tls_session, session, &all->sessions)
		end_session(all, session);
	streams_finish(&all->streams);
	map_free(&all->sessions);
	map_free(&all->waiting);
	map_free(&all->sockets);
}
