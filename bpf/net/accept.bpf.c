// SPDX-License-Identifier: MIT
/*
 * The TCP connections that the traced processes accept, and their ends. The only tracepoint that
 * sees an accept in its process is that of every system call, so this is loaded only on request.
 */
#include "bpf/net/accept.h"
#include "bpf/net/call.bpf.h"
#include "bpf/net/sock.bpf.h"

#include <bpf/bpf_tracing.h>

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, STREAMS_MAX);
	__type(key, __u64); /* the address of the struct sock */
	__type(value, struct accept_record);
} accepted SEC(".maps");

SEC("tp_btf/sys_exit")
int BPF_PROG(on_accept, struct pt_regs___call *regs, long fd)
{
	long number = call_number(regs);
	struct accept_record record = {};
	struct sock *sk;
	__u64 key;

	if ((number != __NR_accept && number != __NR_accept4) || fd < 0 ||
	    !is_traced(current_pid()))
		return 0;
	sk = sock_of_fd(fd);
	if (!sk || BPF_CORE_READ(sk, sk_protocol) != PROTOCOL_TCP)
		return 0;
	key = (__u64)sk;
	record.accepted_at = bpf_ktime_get_ns();
	record_init(&record.head, ACCEPT_BEGIN, 0, record.accepted_at);
	read_peer((__u64)sk, &record.peer);
	if (bpf_map_update_elem(&accepted, &key, &record, BPF_ANY))
		count(COUNTER_LOST);
	record_send(&record, sizeof(record));
	return 0;
}

/* This runs in any context, so it goes by the socket and not by the process. */
SEC("tp_btf/tcp_destroy_sock")
int BPF_PROG(on_destroy, struct sock *sk)
{
	__u64 key = (__u64)sk;
	struct accept_record *record = bpf_map_lookup_elem(&accepted, &key);

	if (!record)
		return 0;
	record->head.kind = ACCEPT_END;
	record->head.origin.time = bpf_ktime_get_ns();
	if (is_live())
		record_send(record, sizeof(*record));
	bpf_map_delete_elem(&accepted, &key);
	return 0;
}
