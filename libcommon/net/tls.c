// SPDX-License-Identifier: MIT
/* The user-space half of bpf/net/tls.bpf.c. The program numbers the sessions as it sees them. */
#include "net/tls.h"

#include "net/tls_sessions.h"
#include "net/tls_sites.h"

#include "tls.skel.h"

struct tls {
	struct producer producer;
	struct tls_sessions sessions;
};

static void *open_programs(void *context)
{
	struct tls *tls = context;
	struct tls_bpf *bpf = tls_bpf__open();

	if (!bpf)
		return NULL;
	bpf_program__set_autoload(bpf->progs.on_write_with_stack,
				  stream_reader_takes_stacks(&tls->sessions.streams.reader));
	bpf->rodata->takes_each_stack = tls->sessions.streams.reader.wants_stacks;
	bpf->rodata->samples_stacks = tls->sessions.streams.reader.explains;
	tls->sessions.streams.advice = bpf->bss->advice;
	return bpf;
}

static int pick(void *context, struct binary *binary)
{
	struct tls *tls = context;
	const struct stream_reader *reader = &tls->sessions.streams.reader;

	return reader->count ?
		       tls_sites_pick(&tls->producer, binary, stream_reader_takes_stacks(reader)) :
		       0;
}

static void on_record(void *context, const struct record *record, size_t size __maybe_unused,
		      const struct site *site __maybe_unused)
{
	tls_sessions_take(&((struct tls *)context)->sessions, (const struct tls_record *)record);
}

static void forget(void *context, struct process *process)
{
	tls_sessions_forget(&((struct tls *)context)->sessions, process);
}

static int tick(void *context, u64 horizon)
{
	tls_sessions_tick(&((struct tls *)context)->sessions, horizon);
	return 0;
}

static int finish(void *context)
{
	tls_sessions_finish(&((struct tls *)context)->sessions);
	return 0;
}

struct stream_reader tls_new(struct session *session, struct stream_reader reader)
{
	static const struct producer_type producer = { TLS_SOURCE, open_programs, .pick = pick };
	static const struct consumer_type consumer = { on_record, .forget = forget, .tick = tick,
						       .finish = finish };
	struct tls *tls = consumer_new(session, &consumer, sizeof(*tls));

	if (!tls)
		return (struct stream_reader){};
	tls->producer = (struct producer){ &producer, tls, .scratch_room = TLS_SCRATCH_ROOM,
					   .text_max = 8, .is_internal = reader.is_internal };
	producer_add(session, &tls->producer);
	tls_sessions_init(&tls->sessions, session, reader,
			  (struct channel){ TLS_SOURCE, .tls = true });
	return tls_sessions_socket_reader(&tls->sessions);
}
