// SPDX-License-Identifier: MIT
/* Turns the records of bpf/net/socket.bpf.c into each connection's pieces, in order. */
#include "socket.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "bpf/net/socket.h"
#include "process/procfs.h"
#include "stream.h"
#include "tls.h"
#include "trace/features.h"
#include "util/clock.h"

#include "socket.skel.h"

#define SWEEP_PERIOD (500 * NS_PER_MS)

_Static_assert((int)SOCKET_IN == DIR_IN && (int)SOCKET_OUT == DIR_OUT, "directions differ");

struct socket {
	struct stream stream; /* its id is the inode */
	u64 active_at;
	u64 missing_at; /* when a unix socket was found to be closed */
	bool is_unix;
};

static struct socket_bpf *skeleton;
static struct connections sockets = { .size = sizeof(struct socket), .release = stream_release };

static struct bpf_object_skeleton *open_skeleton(void)
{
	bool has_tracepoints = feature_present(FEATURE_SOCKET_TRACEPOINTS);

	skeleton = socket_bpf__open();
	if (!skeleton)
		return NULL;
	bpf_program__set_autoload(skeleton->progs.on_receive, has_tracepoints);
	bpf_program__set_autoload(skeleton->progs.on_send, has_tracepoints);
	bpf_program__set_autoload(skeleton->progs.on_call_exit, !has_tracepoints);
	log_debug("sockets are read at %s",
		  has_tracepoints ? "their tracepoints" : "the exit of every system call");
	return skeleton->skeleton;
}

bool socket_chain(enum direction direction, const struct bpf_program *program)
{
	int fd = bpf_program__fd(program);

	return socket_source.skeleton &&
	       !bpf_map__update_elem(direction == DIR_IN ? skeleton->maps.after_receive :
							   skeleton->maps.after_send,
				     &(u32){ 0 }, sizeof(u32), &fd, sizeof(fd), BPF_ANY);
}

static void set_unix_peer(struct channel *channel, const struct socket_opening *opening)
{
	bool is_abstract = opening->address_len && !opening->address[0];

	snprintf(channel->peer, sizeof(channel->peer), "unix:%s%.*s", is_abstract ? "@" : "",
		 opening->address_len - is_abstract, opening->address + is_abstract);
}

void socket_set_ip_peer(struct channel *channel, const struct socket_opening *opening)
{
	char host[INET6_ADDRSTRLEN];
	struct in6_addr address;
	bool is_mapped;

	memcpy(&address, opening->address, sizeof(address));
	is_mapped = opening->family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address);
	/* A reset takes the port away. */
	if (opening->port && inet_ntop(is_mapped ? AF_INET : opening->family,
				       address.s6_addr + (is_mapped ? 12 : 0), host, sizeof(host)))
		channel_set_peer(channel, (struct slice){ host, strlen(host) },
				 ntohs(opening->port));
}

void socket_set_peer(struct channel *channel, const struct socket_opening *opening)
{
	(opening->family == AF_UNIX ? set_unix_peer : socket_set_ip_peer)(channel, opening);
}

/* A record other than SOCKET_OPEN is of a socket that we had to forget. */
static struct socket *add_socket(const struct socket_record *record)
{
	const struct socket_opening *opening = (const void *)(record + 1);
	struct socket *socket = stream_add(&sockets, record->inode, record->offsets);

	if (!socket)
		return NULL;
	socket->stream.connection.channel.source = socket_source.name;
	if (record->head.kind != SOCKET_OPEN)
		return socket;
	socket->is_unix = opening->family == AF_UNIX;
	socket_set_peer(&socket->stream.connection.channel, opening);
	socket->stream.connection.join = opening->is_first ? JOIN_AT_START :
					 opening->is_turn  ? JOIN_AT_TURN :
							     JOIN_ANYWHERE;
	return socket;
}

static void feed_data(struct socket *socket, const struct socket_record *record, u64 time)
{
	struct piece piece = { record->direction, (const char *)(record + 1), record->copied,
			       record->head.origin };

	piece.origin.time = time;
	stream_feed(&socket->stream, &piece);
	piece.data = NULL;
	piece.len = record->skipped;
	stream_feed(&socket->stream, &piece);
	stream_advise(&socket->stream, record->direction, skeleton->bss->advice);
}

static void apply(void *owner, const void *data)
{
	const struct socket_record *record = data;
	struct socket *socket = owner;
	u64 time = record->head.origin.time;

	stream_catch_up(&socket->stream, record->offsets, record->direction);
	stream_catch_up(&socket->stream, record->offsets, !record->direction);
	if (record->head.kind == SOCKET_DATA)
		feed_data(socket, record, time);
	else if (record->head.kind == SOCKET_EOF || record->head.kind == SOCKET_ERROR)
		connection_end(&socket->stream.connection, record->direction,
			       record->head.kind == SOCKET_EOF, time);
}

static void apply_held(struct socket *socket)
{
	stream_apply_held(&socket->stream, apply);
}

/*
 * A hook runs after its operation, so when a client's sending thread is preempted, another can
 * have read the response first. The response then waits here for its request.
 */
static bool hold(struct socket *socket, const struct socket_record *record)
{
	return record->direction == DIR_IN && record->head.kind != SOCKET_CLOSE &&
	       (socket->stream.held.len ||
		(record->overtook && !connection_is_busy(&socket->stream.connection))) &&
	       stream_hold(&socket->stream, record, sizeof(*record) + record->copied);
}

/* We hear of a unix socket's close only later, and nothing else ends its output. */
static void close_socket(struct socket *socket, u64 time)
{
	if (socket->is_unix)
		connection_end(&socket->stream.connection, DIR_OUT, true,
			       socket->stream.connection.ended);
	connection_close(&sockets, &socket->stream.connection, socket->is_unix ? 0 : time);
}

static void on_record(const struct record *head, size_t size __maybe_unused,
		      const struct site *site __maybe_unused)
{
	const struct socket_record *record = (const void *)head;
	struct socket *socket = connection_find(&sockets, record->inode);

	if (head->kind == SOCKET_TLS) {
		tls_note_encrypted(&head->origin);
		return;
	}
	if (head->kind == SOCKET_OPEN || (!socket && head->kind == SOCKET_DATA))
		socket = add_socket(record);
	if (!socket)
		return;
	socket->active_at = head->origin.time;
	socket->missing_at = 0;
	if (head->kind == SOCKET_DATA)
		socket->stream.pid = (pid_t)head->origin.pid;
	if (hold(socket, record))
		return;
	if (socket->stream.held.len && head->kind == SOCKET_DATA && record->direction == DIR_OUT) {
		if (record->offsets[DIR_OUT] == socket->stream.offsets[DIR_OUT]) {
			feed_data(socket, record, 0); /* its time is that of the thread's return */
			apply_held(socket);
			return;
		}
		/* What is held overtook a send that we never saw, and not this one. */
		stream_catch_up(&socket->stream, record->offsets, DIR_OUT);
	}
	apply_held(socket);
	apply(socket, record);
	if (head->kind == SOCKET_CLOSE)
		close_socket(socket, head->origin.time);
}

/* What one sweep has learnt from /proc. */
struct census {
	pids_t pids;
	struct map inodes;
};

static bool is_still_open(struct census *census, const struct socket *socket)
{
	if (!pids_contain(&census->pids, socket->stream.pid)) {
		int err = proc_list_sockets(socket->stream.pid, &census->inodes);

		if ((err && err != -ESRCH) || vec_push(&census->pids, socket->stream.pid))
			return true;
	}
	return map_find(&census->inodes, &socket->stream.id, sizeof(socket->stream.id));
}

/*
 * Looks after the sockets that have been quiet since @quiet_since. Nothing reports the close of a
 * unix socket, so we look for those that an exchange waits on, and close one that is missing once
 * its last records must have come: when @horizon has passed.
 */
static void sweep(u64 quiet_since, u64 horizon)
{
	struct census census = {};

	map_for_each(struct socket, socket, &sockets.map) {
		if (socket->active_at > quiet_since)
			break;
		apply_held(socket);
		if (!socket->is_unix || !connection_is_busy(&socket->stream.connection))
			continue;
		if (!socket->missing_at && !is_still_open(&census, socket))
			socket->missing_at = clock_now();
		if (socket->missing_at && socket->missing_at < horizon)
			close_socket(socket, 0);
	}
	vec_free(&census.pids);
	map_free(&census.inodes);
}

static void warn_of_blind_spots(void)
{
	const volatile struct socket_blind_spots *spots = &skeleton->bss->blind_spots;

	if (spots->unknown_call)
		log_warn_once(
			"some sockets are used through io_uring or 32-bit calls, and their requests cannot be seen");
	if (spots->io_uring)
		log_warn_once(
			"a process uses io_uring, and any requests through it cannot be seen");
	if (spots->batch_call)
		log_warn_once(
			"some sockets are used through sendmmsg or recvmmsg; to see their requests, set PROBEKIT_DISABLE=socket_tracepoints");
}

static int tick(u64 horizon)
{
	static u64 swept_at;

	warn_of_blind_spots();
	tls_warn_of_unread(horizon);
	if (horizon - swept_at >= SWEEP_PERIOD) {
		sweep(swept_at, horizon);
		swept_at = horizon;
	}
	return 0;
}

static int finish(void)
{
	warn_of_blind_spots();
	tls_warn_of_unread(~0ULL);
	sweep(~0ULL, ~0ULL);
	connections_free(&sockets);
	return 0;
}

static void stop(void)
{
	free(skeleton);
}

struct source socket_source = {
	.name = "socket",
	.open = open_skeleton,
	.is_wanted = source_is_always_wanted,
	.record = on_record,
	.tick = tick,
	.finish = finish,
	.stop = stop,
};
