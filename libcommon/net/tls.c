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
	struct sockets *sockets;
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
	bpf_program__set_autoattach(bpf->progs.on_receive, !tls->sockets);
	bpf_program__set_autoattach(bpf->progs.on_send, !tls->sockets);
	tls->streams.advice = bpf->bss->advice;
	return bpf;
}

static int chain_to_sockets(void *context)
{
	struct tls *tls = context;
	int err;

	if (!tls->sockets || !feature_present(FEATURE_SOCKET_TRACEPOINTS))
		return 0;
	err = sockets_chain(tls->sockets, DIR_IN, tls->bpf->progs.on_receive) ?:
		      sockets_chain(tls->sockets, DIR_OUT, tls->bpf->progs.on_send);
	return err ? fail_load(err, TLS_SOURCE) : 0;
}

static int pick(void *context, struct binary *binary)
{
	return tls_sites_pick(&((struct tls *)context)->producer, binary);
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

	map_for_each(struct stream, stream, &tls->streams.table.map) {
		if (stream->pid == process->pid)
			stream_close(&tls->streams, stream, false);
	}
}

static int tick(void *context, u64 horizon)
{
	streams_sweep(&((struct tls *)context)->streams, horizon);
	return 0;
}

static int finish(void *context)
{
	streams_finish(&((struct tls *)context)->streams);
	return 0;
}

void tls_add(struct session *session, struct sockets *sockets, struct stream_reader reader)
{
	static const struct producer_type producer = { TLS_SOURCE, open_programs,
						       .loaded = chain_to_sockets, .pick = pick };
	static const struct consumer_type consumer = { on_record, .forget = forget, .tick = tick,
						       .finish = finish };
	struct tls *tls = consumer_new(session, &consumer, sizeof(*tls));

	if (!tls)
		return;
	tls->producer =
		(struct producer){ &producer, tls,
				   .scratch_room = sizeof(struct stream_record) + PIECE_BYTES,
				   .text_max = 8 };
	producer_add(session, &tls->producer);
	tls->sockets = sockets;
	streams_init(&tls->streams, reader, (struct channel){ TLS_SOURCE, .tls = true });
}
