// SPDX-License-Identifier: MIT
/* The user-space half of bpf/net/tls.bpf.c. The programs number the sessions as they see them. */
#include "net/tls.h"

#include "net/tls_sites.h"
#include "net/unread.h"
#include "trace/features.h"

#include "tls.skel.h"

struct tls {
	struct producer producer;
	struct tls_bpf *bpf;
	struct streams streams;
};

static void *open_programs(void *context)
{
	bool has_tracepoints = feature_present(FEATURE_SOCKET_TRACEPOINTS);
	struct tls *tls = context;
	struct tls_bpf *bpf = tls->bpf = tls_bpf__open();

	if (!bpf)
		return NULL;
	bpf_program__set_autoload(bpf->progs.on_receive, has_tracepoints);
	bpf_program__set_autoload(bpf->progs.on_send, has_tracepoints);
	bpf_program__set_autoload(bpf->progs.on_call_exit, !has_tracepoints);
	tls->streams.advice = bpf->bss->advice;
	return bpf;
}

static int pick(void *context, struct binary *binary)
{
	struct tls *tls = context;

	return tls->streams.reader.protocols ? tls_sites_pick(&tls->producer, binary) : 0;
}

static void on_record(void *context, const struct record *record, size_t size __maybe_unused,
		      const struct site *site __maybe_unused)
{
	struct tls *tls = context;

	if (record->kind == STREAM_OPEN)
		unread_note_clear_text(tls->producer.session, &record->origin);
	streams_take(&tls->streams, (const struct stream_record *)record);
}

/* A process that exits without closing a session may not have sent all that it meant to. */
static void forget(void *context, struct process *process)
{
	struct tls *tls = context;

	unread_warn(process, ~0ULL);
	map_for_each(struct stream, stream, &tls->streams.table.map) {
		if (stream->pid == process->pid)
			stream_close(&tls->streams, stream, false, 0);
	}
}

static int tick(void *context, u64 horizon)
{
	struct tls *tls = context;

	if (!streams_sweep(&tls->streams, horizon))
		return 0;
	map_for_each(struct process, process, &tls->producer.session->processes)
		unread_warn(process, horizon);
	return 0;
}

static int finish(void *context)
{
	tick(context, ~0ULL);
	streams_finish(&((struct tls *)context)->streams);
	return 0;
}

static void *open_ciphertext(void *tls, void *socket __maybe_unused, enum join join __maybe_unused)
{
	return tls;
}

static bool feed_ciphertext(void *tls, const struct piece *piece)
{
	unread_note_ciphertext(((struct tls *)tls)->producer.session, &piece->origin);
	return false;
}

static u64 nothing_skippable(const void *tls __maybe_unused,
			     enum direction direction __maybe_unused)
{
	return 0;
}

static void keep(void *tls __maybe_unused)
{
}

struct stream_reader tls_new(struct session *session, struct stream_reader reader)
{
	static const struct protocol ciphertext = { .open = open_ciphertext,
						    .feed = feed_ciphertext,
						    .skippable = nothing_skippable,
						    .free = keep };
	static const struct protocol *const protocols[] = { &ciphertext, NULL };
	static const struct producer_type producer = { TLS_SOURCE, open_programs, .pick = pick };
	static const struct consumer_type consumer = { on_record, .forget = forget, .tick = tick,
						       .finish = finish };
	struct tls *tls = consumer_new(session, &consumer, sizeof(*tls));

	if (!tls)
		return (struct stream_reader){};
	tls->producer =
		(struct producer){ &producer, tls,
				   .scratch_room = sizeof(struct stream_record) + PIECE_BYTES,
				   .text_max = 8 };
	producer_add(session, &tls->producer);
	streams_init(&tls->streams, reader, (struct channel){ TLS_SOURCE, .tls = true });
	return (struct stream_reader){ protocols, tls };
}
