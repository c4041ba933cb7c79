// SPDX-License-Identifier: MIT
/* The user-space half of bpf/net/socket.bpf.c. A socket's id is its inode. */
#include "net/socket.h"

#include "probe/symbols.h"
#include "process/procfs.h"
#include "trace/features.h"
#include "trace/process.h"
#include "util/clock.h"

#include "socket.skel.h"

struct sockets {
	struct producer producer;
	struct socket_bpf *bpf;
	struct streams streams;
	struct map old_inodes; /* of the sockets that were open before the run */
	bool may_splice;
};

static void *open_programs(void *context)
{
	bool has_tracepoints = feature_present(FEATURE_SOCKET_TRACEPOINTS);
	bool stamps = feature_present(FEATURE_ARRIVAL_TIMES);
	struct sockets *sockets = context;
	struct socket_bpf *bpf = sockets->bpf = socket_bpf__open();
	struct timespec jiffy;

	if (!bpf)
		return NULL;
	bpf_program__set_autoload(bpf->progs.on_receive, has_tracepoints);
	bpf_program__set_autoload(bpf->progs.on_send, has_tracepoints);
	bpf_program__set_autoload(bpf->progs.on_call_exit, !has_tracepoints);
	bpf_program__set_autoload(bpf->progs.on_arrival, stamps && has_tracepoints);
	bpf_program__set_autoload(bpf->progs.on_segment, stamps && !has_tracepoints);
	bpf_program__set_autoattach(bpf->progs.on_tcp_read, false);
	bpf_program__set_autoattach(bpf->progs.survey, false);
	clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
	bpf->rodata->jiffy_ns = jiffy.tv_nsec;
	bpf->rodata->takes_stamps = stamps;
	bpf->rodata->stamps_handshakes = stamps && !has_tracepoints;
	bpf->rodata->copies_clear_text = sockets->streams.reader.protocols;
	sockets->streams.advice = bpf->bss->advice;
	log_debug("sockets are read at %s",
		  has_tracepoints ? "their tracepoints" : "the exit of every system call");
	return bpf;
}

/* Seeing what is spliced costs every TCP read on the machine a little, so it is done on demand. */
static int attach_for_splice(void *context)
{
	struct sockets *sockets = context;
	struct socket_bpf *bpf = sockets->bpf;

	if (!sockets->may_splice || !producer_is_loaded(&sockets->producer) ||
	    bpf->links.on_tcp_read)
		return 0;
	bpf->links.on_tcp_read = bpf_program__attach(bpf->progs.on_tcp_read);
	return bpf->links.on_tcp_read ? 0 : fail_load(-errno, "splice()");
}

static int look_for_splice(void *context, struct binary *binary)
{
	static const char name[] = "\0splice";
	struct sockets *sockets = context;
	GElf_Shdr header;
	const Elf_Data *names = section_data(binary_section(binary, ".dynstr", &header));

	sockets->may_splice |= names && memmem(names->d_buf, names->d_size, name, sizeof(name)) &&
			       !functions_find(binary, &(struct wanted_function){ name + 1 }, 1);
	return attach_for_splice(sockets);
}

/* Only TCP tells whether a connection has carried bytes before. Others have if they predate the
 * run. */
static void note_old_sockets(void *context, struct process *process)
{
	struct sockets *sockets = context;

	if (process->session->state && !process->session->state->live)
		proc_list_sockets(process->pid, &sockets->old_inodes);
}

static void on_record(void *context, const struct record *head, size_t size __maybe_unused,
		      const struct site *site __maybe_unused)
{
	const struct stream_record *record = (const void *)head;
	struct sockets *sockets = context;
	struct stream *stream;

	streams_take(&sockets->streams, record);
	stream = record->join == JOIN_FIRST_SEEN ? streams_find(&sockets->streams, record->id) :
						   NULL;
	if (stream)
		stream->join = map_find(&sockets->old_inodes, &record->id, sizeof(record->id)) ?
				       JOIN_ANYWHERE :
				       JOIN_AT_START;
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
			stream_close(streams, stream, true, 0);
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
	if (spots->spliced_head)
		log_warn_once(
			"some connections are relayed whole by splice(), so their bytes never enter the process and their requests cannot be seen; trace the client or the server instead");
	if (spots->quic)
		log_warn_once(
			"a process uses QUIC, and any HTTP/3 requests through it cannot be seen");
	if (spots->batch_call)
		log_warn_once(
			"some sockets are used through sendmmsg or recvmmsg; to see their requests, set PROBEKIT_DISABLE=socket_tracepoints");
}

static int tick(void *context, u64 horizon)
{
	struct sockets *sockets = context;
	u64 last_sweep = sockets->streams.swept_at;

	warn_of_blind_spots(sockets);
	if (streams_sweep(&sockets->streams, horizon))
		close_missing(&sockets->streams, last_sweep, horizon);
	sockets->may_splice |= sockets->bpf->bss->has_spliced;
	return attach_for_splice(sockets);
}

/* A process's sockets close just after its exit is reported, which may be after the end of the run.
 */
static void close_those_of_exited(struct streams *streams, const struct session *session)
{
	map_for_each(struct stream, stream, &streams->table.map) {
		const struct process *process = process_find(session, stream->pid);

		if (process && process->gone_at)
			stream_close(streams, stream, true, process->gone_at);
	}
}

static int finish(void *context)
{
	struct sockets *sockets = context;

	warn_of_blind_spots(sockets);
	close_those_of_exited(&sockets->streams, sockets->producer.session);
	close_missing(&sockets->streams, ~0ULL, ~0ULL);
	streams_finish(&sockets->streams);
	return 0;
}

static void free_sockets(void *context)
{
	map_free(&((struct sockets *)context)->old_inodes);
}

bool sockets_is_busy(const struct sockets *sockets, u32 inode)
{
	const struct stream *stream = streams_find(&sockets->streams, inode);

	return stream && stream_is_busy(stream);
}

struct socket_bpf *sockets_programs(const struct sockets *sockets)
{
	return sockets->bpf;
}

struct sockets *sockets_new(struct session *session, struct stream_reader clear,
			    struct stream_reader encrypted)
{
	static const struct producer_type producer = { SOCKET_SOURCE, open_programs,
						       .loaded = attach_for_splice,
						       .pick = look_for_splice };
	static const struct consumer_type consumer = { on_record, .mapped = note_old_sockets,
						       .tick = tick, .finish = finish,
						       .free = free_sockets };
	struct sockets *sockets = consumer_new(session, &consumer, sizeof(*sockets));

	if (!sockets)
		return NULL;
	sockets->producer = (struct producer){ &producer, sockets, .needs_no_site = true,
					       .is_internal = !clear.protocols };
	producer_add(session, &sockets->producer);
	streams_init(&sockets->streams, clear, (struct channel){ SOCKET_SOURCE });
	sockets->streams.encrypted = encrypted;
	return sockets;
}
