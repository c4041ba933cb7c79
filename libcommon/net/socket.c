// SPDX-License-Identifier: MIT
/* The user-space half of bpf/net/socket.bpf.c. A socket's id is its inode. */
#include "net/socket.h"

#include "net/unread.h"
#include "process/procfs.h"
#include "trace/features.h"
#include "util/clock.h"

#include "socket.skel.h"

struct sockets {
	struct producer producer;
	struct socket_bpf *bpf;
	struct streams streams;
};

static void *open_programs(void *context)
{
	bool has_tracepoints = feature_present(FEATURE_SOCKET_TRACEPOINTS);
	struct sockets *sockets = context;
	struct socket_bpf *bpf = sockets->bpf = socket_bpf__open();

	if (!bpf)
		return NULL;
	bpf_program__set_autoload(bpf->progs.on_receive, has_tracepoints);
	bpf_program__set_autoload(bpf->progs.on_send, has_tracepoints);
	bpf_program__set_autoload(bpf->progs.on_call_exit, !has_tracepoints);
	sockets->streams.advice = bpf->bss->advice;
	log_debug("sockets are read at %s",
		  has_tracepoints ? "their tracepoints" : "the exit of every system call");
	return bpf;
}

int sockets_chain(struct sockets *sockets, enum direction direction,
		  const struct bpf_program *program)
{
	int fd = bpf_program__fd(program);

	return producer_load(&sockets->producer) ?:
		       bpf_map__update_elem(direction == DIR_IN ? sockets->bpf->maps.after_receive :
								  sockets->bpf->maps.after_send,
					    &(u32){ 0 }, sizeof(u32), &fd, sizeof(fd), BPF_ANY);
}

static void on_record(void *context, const struct record *record, size_t size __maybe_unused,
		      const struct site *site __maybe_unused)
{
	struct sockets *sockets = context;

	if (record->kind == STREAM_ENCRYPTED)
		unread_note_ciphertext(sockets->producer.session, &record->origin);
	else
		streams_take(&sockets->streams, (const struct stream_record *)record);
}

/* The sockets that some processes have open, as /proc lists them. */
struct open_sockets {
	pids_t pids;
	struct map inodes;
};

static bool is_still_open(struct open_sockets *open, const struct stream *stream)
{
	if (!pids_contain(&open->pids, stream->pid)) {
		int err = proc_list_sockets(stream->pid, &open->inodes);

		if ((err && err != -ESRCH) || vec_push(&open->pids, stream->pid))
			return true;
	}
	return map_find(&open->inodes, &stream->id, sizeof(stream->id));
}

/*
 * No hook reports the close of a unix socket. So those that are busy, yet quiet since @quiet_since,
 * are looked up in /proc. One that is missing is closed once @horizon says that its records are in.
 */
static void close_missing(struct streams *streams, u64 quiet_since, u64 horizon)
{
	struct open_sockets open = {};

	map_for_each(struct stream, stream, &streams->table.map) {
		if (stream->active_at > quiet_since)
			break;
		if (!stream->is_unix || !stream_is_busy(stream))
			continue;
		if (!stream->missing_at && !is_still_open(&open, stream))
			stream->missing_at = clock_now();
		if (stream->missing_at && stream->missing_at < horizon)
			stream_close(streams, stream, true);
	}
	vec_free(&open.pids);
	map_free(&open.inodes);
}

static void warn_of_blind_spots(const struct sockets *sockets)
{
	const volatile struct socket_blind_spots *spots = &sockets->bpf->bss->blind_spots;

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

static int tick(void *context, u64 horizon)
{
	struct sockets *sockets = context;
	u64 last_sweep = sockets->streams.swept_at;

	warn_of_blind_spots(sockets);
	if (streams_sweep(&sockets->streams, horizon)) {
		close_missing(&sockets->streams, last_sweep, horizon);
		map_for_each(struct process, process, &sockets->producer.session->processes)
			unread_warn(process, horizon);
	}
	return 0;
}

static void forget(void *context __maybe_unused, struct process *process)
{
	unread_warn(process, ~0ULL);
}

static int finish(void *context)
{
	struct sockets *sockets = context;

	sockets->streams.swept_at = 0;
	close_missing(&sockets->streams, ~0ULL, ~0ULL);
	tick(sockets, ~0ULL);
	streams_finish(&sockets->streams);
	return 0;
}

struct sockets *sockets_new(struct session *session, struct stream_reader reader)
{
	static const struct producer_type producer = { SOCKET_SOURCE, open_programs };
	static const struct consumer_type consumer = { on_record, .forget = forget, .tick = tick,
						       .finish = finish };
	struct sockets *sockets = consumer_new(session, &consumer, sizeof(*sockets));

	if (!sockets)
		return NULL;
	sockets->producer = (struct producer){ &producer, sockets, .needs_no_site = true };
	producer_add(session, &sockets->producer);
	streams_init(&sockets->streams, reader, (struct channel){ SOCKET_SOURCE });
	return sockets;
}
