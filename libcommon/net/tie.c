// SPDX-License-Identifier: MIT
/* The rules by which TLS sessions are tied to sockets, and untied. */
#include "net/tie.h"

/* A client's first write can go out along with the end of its handshake. */
#define HANDSHAKE_TAIL_MAX 8192

/* A send of less than was written is believed from this size on: the socket was nearly full. */
#define PARTIAL_SEND_MIN 1024

static void remember(struct ties *ties, const struct tie_event *event)
{
	ties->events[ties->count++ % TIE_EVENTS] = *event;
}

/* The latest event in the same direction as @next, on its thread, or @by_goroutine. */
static const struct tie_event *find_previous(const struct ties *ties, const struct tie_event *next,
					     bool by_goroutine)
{
	for (u64 age = 1; age <= min(ties->count, (u64)TIE_EVENTS); age++) {
		const struct tie_event *event = &ties->events[(ties->count - age) % TIE_EVENTS];

		if (event->pid == next->pid && event->direction == next->direction &&
		    (by_goroutine ? event->goroutine == next->goroutine : event->tid == next->tid))
			return event;
	}
	return NULL;
}

/* Undoes a tie that was, or may have been, wrong. */
static void untie(struct tied_session *session)
{
	if (session->socket) {
		session->socket->session = NULL;
		session->socket->had_session = false;
	}
	*session = (struct tied_session){};
}

static bool is_taken(const struct tied_socket *socket)
{
	return socket->session && socket->session->certainty >= TIE_SURE;
}

/* Weighs one observation that the two belong together. */
static void observe(struct tied_session *session, struct tied_socket *socket,
		    enum certainty certainty)
{
	if (session->socket == socket) {
		session->certainty = max(session->certainty, max(certainty, TIE_SURE));
		return;
	}
	if (is_taken(socket) || (session->certainty >= TIE_SURE && certainty != TIE_PROVEN))
		return;
	untie(session);
	if (socket->session)
		untie(socket->session);
	*session = (struct tied_session){ socket, certainty };
	socket->session = session;
	socket->had_session = true;
}

static enum certainty certainty_by_size(u64 clear, u64 encrypted)
{
	static const u64 overheads[] = { TLS_OVERHEAD_1_2_CHACHA, TLS_OVERHEAD_1_3,
					 TLS_OVERHEAD_1_2_GCM };

	array_for_each(overhead, overheads) {
		if (clear && encrypted == clear + tls_records_for(clear) * *overhead)
			return TIE_SURE;
	}
	return TIE_GUESSED;
}

static bool can_carry(u64 sent, u64 written)
{
	return sent >= min(written + TLS_OVERHEAD_MIN, (u64)PARTIAL_SEND_MIN) &&
	       sent <= written + written / 64 + HANDSHAKE_TAIL_MAX;
}

void ties_note_socket(struct ties *ties, struct tied_socket *socket, const struct piece *piece)
{
	const struct tie_event event = { .socket = socket,
					 .time = piece->origin.time,
					 .len = piece->len,
					 .goroutine = piece->goroutine,
					 .pid = piece->origin.pid,
					 .tid = piece->origin.tid,
					 .direction = piece->direction };
	const struct tie_event *write;

	if (!event.time)
		return;
	write = event.direction == DIR_OUT && !is_taken(socket) ?
			find_previous(ties, &event, false) :
			NULL;
	if (write && write->session && write->len && can_carry(event.len, write->len))
		observe(write->session, socket, certainty_by_size(write->len, event.len));
	remember(ties, &event);
}

/* @read came just before @call, on the same thread. */
static void observe_read(const struct tie_event *call, const struct tie_event *read)
{
	struct tied_session *session = call->session;

	if (!ciphertext_can_yield(&read->socket->text, call->len) ||
	    ciphertext_pending(&read->socket->text) < call->len)
		return;
	/* Its own socket has nothing to explain this clear text, and one without a session has. */
	if (session->socket && !read->socket->session &&
	    ciphertext_pending(&session->socket->text) < call->len)
		untie(session);
	observe(session, read->socket, certainty_by_size(call->len, read->len));
}

void ties_note_call(struct ties *ties, const struct tie_event *call, u64 entered)
{
	struct tied_session *session = call->session;
	const struct tie_event *previous;

	if (session->certainty == TIE_PROVEN)
		return;
	if (call->direction == DIR_IN && session->socket &&
	    !ciphertext_can_yield(&session->socket->text, call->len))
		untie(session);
	previous = find_previous(ties, call, call->goroutine);
	if (previous && previous->socket && previous->time >= entered)
		observe(session, previous->socket, TIE_PROVEN);
	else if (previous && previous->socket && call->direction == DIR_IN)
		observe_read(call, previous);
	remember(ties, call);
}

static void erase(struct ties *ties, const void *object)
{
	array_for_each(event, ties->events) {
		if ((void *)event->session == object || (void *)event->socket == object) {
			event->session = NULL;
			event->socket = NULL;
		}
	}
}

void ties_forget_socket(struct ties *ties, struct tied_socket *socket)
{
	if (is_taken(socket))
		socket->session->socket = NULL;
	else if (socket->session)
		*socket->session = (struct tied_session){};
	erase(ties, socket);
}

void ties_forget_session(struct ties *ties, struct tied_session *session)
{
	if (session->socket)
		session->socket->session = NULL;
	*session = (struct tied_session){};
	erase(ties, session);
}
