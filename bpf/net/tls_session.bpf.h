/* SPDX-License-Identifier: MIT */
/* The table of TLS sessions, and the records of their beginnings and ends. */
#pragma once

#include "bpf/include/site.bpf.h"
#include "bpf/net/task.bpf.h"
#include "bpf/net/tls.h"

/* Something in a process: a session, a thread or goroutine, or with @depth one of its calls. */
struct key {
	__u64 what;
	__u32 pid;
	__u32 depth;
};

struct session {
	__u64 offsets[2];
	__u64 write_began;  /* the first attempt of a write that has to be repeated, or 0 */
	__u64 failed_write; /* when its latest call began, if that was a write that failed; or 0 */
	__u32 id;
	__u32 writes; /* in Go, how many have begun */
	bool is_corked;
};

struct call {
	struct session before;
	__u64 session;
	__u64 buffer;
	__u64 size;
	union {
		__u64 count_at;
		__u64 goroutine; /* in Go */
	};
	__u64 stack_top; /* if the buffer is on a goroutine's stack, which may move */
	__u64 entered;
	__u8 direction;
	__u8 style;
	bool is_handshake;
};

#define TABLE(name, value_type)                      \
	struct {                                     \
		__uint(type, BPF_MAP_TYPE_LRU_HASH); \
		__uint(max_entries, STREAMS_MAX);    \
		__type(key, struct key);             \
		__type(value, value_type);           \
	} name SEC(".maps")

TABLE(sessions, struct session);

__u32 last_id;

static __always_inline struct key key_of(__u64 what)
{
	return (struct key){ .what = what, .pid = current_pid() };
}

static __always_inline void begin_record(struct tls_record *record, const struct session *session,
					 __u16 kind, __u8 direction)
{
	__builtin_memset(record, 0, sizeof(*record));
	record->stream.offsets[DIR_IN] = session->offsets[DIR_IN];
	record->stream.offsets[DIR_OUT] = session->offsets[DIR_OUT];
	record->stream.id = session->id;
	record->stream.written = session->writes;
	record->stream.direction = direction;
	record_init(&record->stream.head, kind, 0, bpf_ktime_get_ns());
}

static __always_inline void describe_call(struct tls_record *record, const struct call *call)
{
	record->entered = call->entered;
	if (call->style == TLS_GO)
		record->stream.goroutine = call->goroutine;
	else if (samples_stacks && call->direction == DIR_OUT)
		record->stream.goroutine = running_task();
}

__verified_once int send_event(const struct session *session, enum stream_event event,
			       __u8 direction)
{
	struct tls_record record;

	if (!session)
		return 0;
	begin_record(&record, session, event, direction);
	return record_send(&record, sizeof(record));
}

__verified_once int send_empty_call(const struct session *session, const struct call *call)
{
	struct tls_record record;

	if (!session || !call)
		return 0;
	begin_record(&record, session, TLS_EMPTY_CALL, call->direction);
	describe_call(&record, call);
	return record_send(&record, sizeof(record));
}

/* No write is complete yet, though one may have begun and be making the handshake. */
__verified_once int announce(__u32 id, enum join join)
{
	struct tls_record record;

	begin_record(&record, &(struct session){ .id = id }, STREAM_OPEN, DIR_IN);
	record.stream.join = join;
	return record_send(&record, sizeof(record));
}

static __always_inline struct session *find_session(__u64 address)
{
	struct key key = key_of(address);

	return bpf_map_lookup_elem(&sessions, &key);
}

static __always_inline struct session *add_session(__u64 address, enum join join)
{
	struct session session = {};
	struct key key = key_of(address);

	session.id = __sync_fetch_and_add(&last_id, 1) + 1;
	if (!bpf_map_update_elem(&sessions, &key, &session, BPF_NOEXIST))
		announce(session.id, join);
	return bpf_map_lookup_elem(&sessions, &key);
}

static __always_inline void on_close(__u64 address)
{
	struct key key = key_of(address);

	send_event(bpf_map_lookup_elem(&sessions, &key), STREAM_CLOSE, DIR_IN);
	bpf_map_delete_elem(&sessions, &key);
}

/* A first read or write may itself start the handshake, and then keeps its session. */
__verified_once int on_begin(__u64 address)
{
	struct session *session = find_session(address);

	if (session && !session->offsets[DIR_IN] && !session->offsets[DIR_OUT])
		return announce(session->id, JOIN_AT_START);
	on_close(address);
	add_session(address, JOIN_AT_START);
	return 0;
}
