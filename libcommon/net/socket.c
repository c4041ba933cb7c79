// SPDX-License-Identifier: MIT
/* The user-space half of bpf/net/socket.bpf.c. A socket's id is its inode. */
#include "net/socket.h"

#include "probe/symbols.h"
#include "process/procfs.h"
#include "process/selection.h"
#include "trace/features.h"
#include "trace/process.h"
#include "util/clock.h"

#include "socket.skel.h"

#define CHECK_PERIOD (100 * NS_PER_MS)
#define CHECK_SHARE 100 /* slow checks take one part in this many of the time */

struct sockets {
	struct producer producer;
	struct socket_bpf *bpf;
	struct streams streams;
	struct map old_inodes; /* of the sockets that were open before the run */
	struct map unanswered; /* by inode: when the request arrived */
	u64 next_check;	       /* for unix sockets that have closed */
	bool may_splice;
};

/* What a port is taken to speak before any of its bytes have been seen. */
static const struct {
	u16 port;
	enum speaks speaks;
} well_known[] = {
	{ 22, SPEAKS_OTHER },	 /* SSH */
	{ 25, SPEAKS_OTHER },	 /* SMTP */
	{ 1883, SPEAKS_OTHER },	 /* MQTT */
	{ 5672, SPEAKS_OTHER },	 /* AMQP */
	{ 11211, SPEAKS_OTHER }, /* Memcached */
	{ 27017, SPEAKS_OTHER }, /* MongoDB */
	{ 3306, SPEAKS_MYSQL },	 { 5432, SPEAKS_POSTGRES }, { 6379, SPEAKS_REDIS },
};

static void *open_programs(void *context)
{
	bool has_tracepoints = feature_present(FEATURE_SOCKET_TRACEPOINTS);
	bool stamps = feature_present(FEATURE_ARRIVAL_TIMES);
	struct sockets *sockets = context;
	struct socket_bpf *bpf = sockets->bpf =
		socket_bpf__open_opts(producer_core_options(&sockets->producer));
	bool stacks = stream_reader_takes_stacks(&sockets->streams.reader);
	struct timespec jiffy;

	if (!bpf)
		return NULL;
	bpf_program__set_autoload(bpf->progs.on_receive, has_tracepoints);
	bpf_program__set_autoload(bpf->progs.on_send, has_tracepoints && !stacks);
	bpf_program__set_autoload(bpf->progs.on_send_with_stack, has_tracepoints && stacks);
	bpf_program__set_autoload(bpf->progs.on_call_exit, !has_tracepoints && !stacks);
	bpf_program__set_autoload(bpf->progs.on_call_exit_with_stack, !has_tracepoints && stacks);
	bpf_program__set_autoload(bpf->progs.on_arrival, stamps && has_tracepoints);
	bpf_program__set_autoload(bpf->progs.on_segment, stamps && !has_tracepoints);
	bpf_program__set_autoattach(bpf->progs.on_tcp_read, false);
	bpf_program__set_autoattach(bpf->progs.survey, false);
	clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
	bpf->rodata->jiffy_ns = jiffy.tv_nsec;
	bpf->rodata->takes_each_stack = sockets->streams.reader.wants_stacks;
	bpf->rodata->samples_stacks = sockets->streams.reader.explains;
	bpf->rodata->stamps_clients = sockets->streams.reader.explains;
	bpf->rodata->takes_stamps = stamps;
	bpf->rodata->stamps_handshakes = stamps && !has_tracepoints;
	bpf->rodata->copies_clear_text = sockets->streams.reader.count;
	bpf->rodata->sniffed = sockets->streams.reader.speaks ?: SPEAKS_HTTP;
	array_for_each(service, well_known)
		bpf->bss->services[service->port] = service->speaks;
	/* A process that is chosen by its name or files may be listening before we know of it. */
	bpf->bss->served_ports[0] = !selection_has_tree() || selection_has_traits();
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

/* Only TCP tells whether a socket has carried bytes. Others have if they predate the run. */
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
	const struct stream_reader *reader = &sockets->streams.reader;
	struct stream *stream;
	u64 *since;

	if (head->kind == STREAM_TURN) {
		if (reader->take_turn)
			reader->take_turn(reader->turn_context, record);
		return;
	}
	streams_take(&sockets->streams, record);
	stream = head->kind < STREAM_DATA ? streams_find(&sockets->streams, record->id) : NULL;
	if (!stream)
		return;
	if (record->join == JOIN_FIRST_SEEN)
		stream->join = map_find(&sockets->old_inodes, &record->id, sizeof(record->id)) ?
				       JOIN_ANYWHERE :
				       JOIN_AT_START;
	since = map_find(&sockets->unanswered, &record->id, sizeof(record->id));
	if (since && record->direction == DIR_OUT && !record->offsets[DIR_OUT]) {
		stream->join = JOIN_AT_ANSWER;
		stream->request_at = *since;
	}
	sockets_cancel_answer(sockets, record->id);
}

void sockets_expect_answer(struct sockets *sockets, u32 inode, u64 since)
{
	u64 *entry = map_ensure(&sockets->unanswered, &inode, sizeof(inode), sizeof(*entry));

	if (entry)
		*entry = *entry ?: since;
}

bool sockets_cancel_answer(struct sockets *sockets, u32 inode)
{
	u64 *entry = map_find(&sockets->unanswered, &inode, sizeof(inode));

	if (entry)
		map_remove(&sockets->unanswered, entry);
	return entry;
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
static void close_missing(struct sockets *sockets, u64 quiet_since, u64 horizon)
{
	struct streams *streams = &sockets->streams;
	struct open_sockets open = {};

	map_for_each(struct stream, stream, &streams->table.map) {
		if (stream->active_at > quiet_since)
			break;
		if (!stream->is_unix || !stream_is_busy(stream))
			continue;
		if (!stream->missing_at && !is_still_open(&open, stream))
			stream->missing_at = clock_now();
		if (stream->missing_at && stream->missing_at < horizon)
			stream_close(streams, stream, true,
				     process_gone_at(sockets->producer.session, stream->pid));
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
	if (spots->quic && sockets->bpf->rodata->sniffed & SPEAKS_HTTP)
		log_warn_once(
			"a process uses QUIC, and any HTTP/3 requests through it cannot be seen");
	if (spots->batch_call)
		log_warn_once(
			"some sockets are used through sendmmsg or recvmmsg; to see their requests, set PROBEKIT_DISABLE=socket_tracepoints");
}

static int tick(void *context, u64 horizon)
{
	struct sockets *sockets = context;

	warn_of_blind_spots(sockets);
	streams_sweep(&sockets->streams, horizon);
	if (horizon >= sockets->next_check) {
		u64 cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);

		close_missing(sockets, horizon - CHECK_PERIOD, horizon);
		cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time;
		sockets->next_check = horizon + max(CHECK_PERIOD, CHECK_SHARE * cpu_time);
	}
	sockets->may_splice |= sockets->bpf->bss->has_spliced;
	return attach_for_splice(sockets);
}

/* A process's sockets close just after its exit is reported, which may be after the run. */
static void close_those_of_exited(struct sockets *sockets)
{
	map_for_each(struct stream, stream, &sockets->streams.table.map) {
		u64 gone_at = process_gone_at(sockets->producer.session, stream->pid);

		if (gone_at)
			stream_close(&sockets->streams, stream, true, gone_at);
	}
}

static int finish(void *context)
{
	struct sockets *sockets = context;

	warn_of_blind_spots(sockets);
	close_those_of_exited(sockets);
	close_missing(sockets, ~0ULL, ~0ULL);
	streams_finish(&sockets->streams);
	return 0;
}

static void free_sockets(void *context)
{
	struct sockets *sockets = context;

	map_free(&sockets->old_inodes);
	map_free(&sockets->unanswered);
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
					       .is_internal = clear.is_internal || !clear.count };
	producer_add(session, &sockets->producer);
	streams_init(&sockets->streams, clear, (struct channel){ SOCKET_SOURCE });
	sockets->streams.encrypted = encrypted;
	return sockets;
}
