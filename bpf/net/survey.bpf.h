/* SPDX-License-Identifier: MIT */
/*
 * Walks the open files of one process, for what no read or write shows: the queues of its
 * listeners, and connections on which a request waits.
 */
#pragma once

#include "bpf/net/arrival.bpf.h"
#include "bpf/net/fastcgi.h"
#include "bpf/net/survey.h"

#define REQUEST_BYTES_MIN 18 /* "GET / HTTP/1.0" and two line ends */
#define REPLY_NS 200000000   /* how soon a client's HTTP/2 layer answers a frame by itself */

struct bpf_iter__task_file {
	struct task_struct *task;
	struct file___net *file;
} __attribute__((preserve_access_index));

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, FINDINGS_MAX);
	__type(key, __u64); /* the address of the struct sock */
	__type(value, struct finding);
} findings SEC(".maps");

/* The tool sets these. The last is the enum speaks of the services that it reports on. */
__u32 survey_number, surveyed_pid, surveyed_protocols;

char surveyed_name[COMM_SIZE];
__u32 surveyed_server; /* in a survey for databases, speaks_by_name() */

static __always_inline int add_finding(__u64 key, struct finding *finding)
{
	finding->survey = survey_number;
	finding->origin.pid = surveyed_pid;
	__builtin_memcpy(finding->origin.comm, surveyed_name, COMM_SIZE);
	return bpf_map_update_elem(&findings, &key, finding, BPF_ANY);
}

static __always_inline bool was_found_unanswered(const struct sock *sk, __u32 inode)
{
	__u64 key = (__u64)sk;
	const struct finding *finding = bpf_map_lookup_elem(&findings, &key);

	return finding && finding->inode == inode && finding->kind >= FOUND_UNANSWERED;
}

/* One or two of HTTP/2's acknowledgements, window updates and pings, or a TLS alert. */
static __always_inline bool is_control_size(__u32 len)
{
	const __u64 clear =
		1ULL << 9 | 1ULL << 13 | 1ULL << 17 | 1ULL << 22 | 1ULL << 26 | 1ULL << 30;
	const __u64 encrypted = clear | 1ULL << 2;

	/* TLS 1.3 adds 22 bytes to a record, and TLS 1.2 adds 29. */
	return len < 64 && (clear | encrypted << 22 | encrypted << 29) >> len & 1;
}

/* The shortest messages, which close a statement or a connection, get no answer. */
static __always_inline bool is_too_short_for_query(__u32 len)
{
	const __u64 clear = 1ULL << 5 | 1ULL << 9;

	return len < 64 && (((1ULL << 10) - 1) | clear << 22 | clear << 29) >> len & 1;
}

static __always_inline bool surveys_databases(void)
{
	return !(surveyed_protocols & SPEAKS_HTTP);
}

static __always_inline bool has_name(const char *name, const __u32 size)
{
	char differs = 0;

	for (__u32 i = 0; i < size; i++)
		differs |= surveyed_name[i] ^ name[i];
	return !differs;
}

#define is_named(name) has_name(name, sizeof(name))

/* The enum speaks of all listeners of the process, if it is a well-known database server; or 0. */
__verified_once int speaks_by_name(void)
{
	if (is_named("postgres") || is_named("postmaster"))
		return SPEAKS_POSTGRES;
	if (is_named("mysqld") || is_named("mariadbd"))
		return SPEAKS_MYSQL;
	return is_named("redis-server") ? SPEAKS_REDIS : 0;
}

static __always_inline bool may_be_request(struct tcp_sock *tcp, __u32 len)
{
	if (surveys_databases())
		return !is_too_short_for_query(len);
	return !BPF_CORE_READ(tcp, data_segs_out) ||
	       (len >= REQUEST_BYTES_MIN && !is_control_size(len));
}

/* Whether the last data on the connection came from the client, and was more than a formality. */
static __always_inline bool tcp_is_unanswered(struct sock *sk)
{
	struct tcp_sock *tcp = (void *)sk;
	__u32 received = BPF_CORE_READ((struct inet_connection_sock *)sk, icsk_ack.lrcvtime);
	__s32 gap = received - BPF_CORE_READ(tcp, lsndtime);
	__u32 last_len = BPF_CORE_READ(tcp, rcv_nxt) - BPF_CORE_READ(tcp, snd_wl1);

	if (!BPF_CORE_READ(tcp, data_segs_in) || !BPF_CORE_READ(tcp, data_segs_out))
		return BPF_CORE_READ(tcp, data_segs_in);
	if (gap < 0 || BPF_CORE_READ(tcp, snd_una) != BPF_CORE_READ(tcp, write_seq))
		return false;
	/* After a bare ACK or a FIN, the size of the last data is not known. */
	return last_len > 1 ? may_be_request(tcp, last_len) : gap * jiffy_ns > REPLY_NS;
}

/* Whether the run has seen a read or a write of it. An earlier socket may have had its address. */
static __always_inline bool is_seen(struct sock *sk, const struct finding *finding)
{
	const struct stream *stream = find_stream(sk);

	return stream && stream->inode == finding->inode;
}

/* PHP leaves the empty record that ends a FastCGI request unread while it works on that request. */
static __always_inline bool is_fastcgi_tail(__u32 unread)
{
	return unread == FASTCGI_HEADER_SIZE && surveyed_protocols & SPEAKS_HTTP;
}

/*
 * Whether a read(), a poll() or an epoll set is waiting on the socket. PostgreSQL leaves it in an
 * epoll set for good, and waits on that set only for its client.
 */
__verified_once int is_waited_on(__u64 key)
{
	struct socket *socket = BPF_CORE_READ((struct sock *)key, sk_socket);
	struct list_head *waiters = &socket->wq.wait.head, *first = BPF_CORE_READ(waiters, next);
	struct wait_queue_entry *waiter =
		(void *)first - bpf_core_field_offset(struct wait_queue_entry, entry);
	struct eppoll_entry *entry =
		(void *)waiter - bpf_core_field_offset(struct eppoll_entry, wait);
	struct eventpoll *set;

	if (first == waiters)
		return false;
	if (surveyed_server != SPEAKS_POSTGRES || BPF_CORE_READ(waiter, private))
		return true;
	set = BPF_CORE_READ(entry, base, ep);
	waiters = &set->wq.head;
	return BPF_CORE_READ(waiters, next) != waiters;
}

static __always_inline bool examine_tcp(struct sock *sk, struct finding *finding)
{
	struct tcp_sock *tcp = (void *)sk;
	__u32 end = BPF_CORE_READ(tcp, rcv_nxt) - sock_has_shut(sk, RCV_SHUTDOWN);
	__u32 age =
		jiffies_since(BPF_CORE_READ((struct inet_connection_sock *)sk, icsk_ack.lrcvtime));
	__s32 unread = end - BPF_CORE_READ(tcp, copied_seq);

	finding->position = BPF_CORE_READ(tcp, write_seq);
	finding->since = bpf_ktime_get_ns() - age * jiffy_ns;
	if (unread > 0 && !is_fastcgi_tail(unread)) {
		struct stamps *stamps = find_stamps((__u64)sk, false);

		if (stamps)
			finding->since = stamped_time(stamps, end - unread, 1) ?: finding->since;
		return may_be_request(tcp, unread);
	}
	finding->kind = FOUND_UNANSWERED;
	/* A database's client also sends longer messages that get no answer. */
	if (surveys_databases() && is_waited_on((__u64)sk))
		return false;
	return !is_seen(sk, finding) && !sock_has_shut(sk, SEND_SHUTDOWN) && tcp_is_unanswered(sk);
}

static __always_inline bool unix_has_unread_request(struct sock *sk)
{
	__u32 buffers = BPF_CORE_READ(sk, sk_receive_queue.qlen);
	struct sk_buff *first = BPF_CORE_READ(sk, sk_receive_queue.next);
	struct unix_skb_parms *parms = (void *)first + bpf_core_field_offset(struct sk_buff, cb);

	if (buffers != 1 || !bpf_core_field_exists(struct unix_skb_parms, consumed))
		return buffers;
	return !is_fastcgi_tail(BPF_CORE_READ(first, len) - BPF_CORE_READ(parms, consumed));
}

/*
 * A unix socket does not record who spoke last. But a server waits for input on an idle connection,
 * so one that it leaves alone is being served. A poll() loop leaves all alone for moments, hence
 * two surveys must agree.
 */
static __always_inline bool examine_unix(struct sock *sk, struct finding *finding)
{
	__u64 key = (__u64)sk;
	struct stamps *stamps = find_stamps(key, false);
	const struct finding *last = bpf_map_lookup_elem(&findings, &key);
	struct socket *socket = BPF_CORE_READ(sk, sk_socket);

	if (unix_has_unread_request(sk)) {
		finding->since = stamps ? stamped_time(stamps, 0, 1) : 0;
		finding->position = finding->since;
		return true;
	}
	finding->kind =
		last && last->inode == finding->inode &&
				(last->survey != survey_number || last->kind != FOUND_UNSURE) ?
			FOUND_UNANSWERED :
			FOUND_UNSURE;
	return socket && !is_seen(sk, finding) && !is_waited_on(key);
}

/*
 * A service of which nothing is known is taken to speak HTTP, which has no one port. Other binary
 * protocols sometimes pass for a database's, so there one mismatch outweighs any match.
 */
static __always_inline bool is_surveyed(struct sock *sk)
{
	__u8 seen = surveyed_server ?: services[sock_service(sk)] ?: SPEAKS_HTTP;

	return seen & surveyed_protocols && !(surveys_databases() && seen & SPEAKS_OTHER);
}

__verified_once int survey_connection(__u64 key)
{
	struct finding finding = { .kind = FOUND_UNREAD };
	struct sock *sk = (struct sock *)key;
	bool is_unix = BPF_CORE_READ(sk, __sk_common.skc_family) == AF_UNIX;

	finding.inode = BPF_CORE_READ(sk, sk_socket, file, f_inode, i_ino);
	if (!is_surveyed(sk) || !(is_unix ? examine_unix(sk, &finding) : examine_tcp(sk, &finding)))
		return 0;
	read_peer((__u64)sk, &finding.address);
	return add_finding(key, &finding);
}

/* The queues change while they are walked, so these stop at anything unexpected. */
static long next_tcp_connection(__u32 step, __u64 *next)
{
	struct request_sock *request = (void *)*next;

	if (!request)
		return 1;
	survey_connection((__u64)BPF_CORE_READ(request, sk));
	*next = (__u64)BPF_CORE_READ(request, dl_next);
	return 0;
}

static long next_unix_connection(__u32 step, __u64 *next)
{
	struct sk_buff *buffer = (void *)*next;

	if (!buffer)
		return 1;
	survey_connection((__u64)BPF_CORE_READ(buffer, sk));
	*next = (__u64)BPF_CORE_READ(buffer, next);
	return 0;
}

static __always_inline void read_own_address(struct sock *sk, struct peer_address *address)
{
	struct sock_common *common = &sk->__sk_common;

	read_peer((__u64)sk, address);
	address->port = __builtin_bswap16(BPF_CORE_READ(common, skc_num));
	if (address->family == AF_INET)
		bpf_core_read(address->address, 4, &common->skc_rcv_saddr);
	else if (address->family == AF_INET6 && bpf_core_field_exists(common->skc_v6_rcv_saddr))
		bpf_core_read(address->address, 16, &common->skc_v6_rcv_saddr);
}

/* Returns how many connections wait in its queue and have yet to be surveyed. */
__verified_once int survey_listener(__u64 key, int is_unix)
{
	struct finding finding = { .kind = FOUND_LISTENER };
	const struct finding *known = bpf_map_lookup_elem(&findings, &key);
	struct sock *sk = (struct sock *)key;

	/* Forked workers share their listener. */
	if (known && known->survey == survey_number)
		return 0;
	/* A survey for HTTP reports every listener, and any other only its own. */
	if (surveys_databases() && !is_surveyed(sk))
		return 0;
	finding.waiting = is_unix ? BPF_CORE_READ(sk, sk_receive_queue.qlen) :
				    BPF_CORE_READ(sk, sk_ack_backlog);
	finding.limit = BPF_CORE_READ(sk, sk_max_ack_backlog);
	finding.drops = BPF_CORE_READ(sk, sk_drops.counter);
	finding.defers = !is_unix && BPF_CORE_READ((struct inet_connection_sock *)sk,
						   icsk_accept_queue.rskq_defer_accept);
	read_own_address(sk, &finding.address);
	add_finding(key, &finding);
	return finding.waiting;
}

static __always_inline void survey_queue(struct sock *sk, bool is_unix, __u32 count)
{
	struct inet_connection_sock *inet = (void *)sk;
	__u64 next;

	if (is_unix) {
		next = (__u64)BPF_CORE_READ(sk, sk_receive_queue.next);
		bpf_loop(count, next_unix_connection, &next, 0);
	} else {
		next = (__u64)BPF_CORE_READ(inet, icsk_accept_queue.rskq_accept_head);
		bpf_loop(count, next_tcp_connection, &next, 0);
	}
}

SEC("iter/task_file")
int survey(struct bpf_iter__task_file *ctx)
{
	struct file___net *file = ctx->file;
	const char *task = (void *)ctx->task;
	struct sock *sk = file && task ? sock_of_file(file) : NULL;
	bool is_unix = BPF_CORE_READ(sk, __sk_common.skc_family) == AF_UNIX;
	bool listens = BPF_CORE_READ(sk, __sk_common.skc_state) == TCP_LISTEN;

	if (!sk || BPF_CORE_READ(sk, sk_type) != SOCK_STREAM ||
	    (!is_unix && BPF_CORE_READ(sk, sk_protocol) != PROTOCOL_TCP))
		return 0;
	bpf_probe_read_kernel(surveyed_name, COMM_SIZE, task + env.tasks.comm_at);
	if (!listens && !sock_is_accepted(sk))
		return 0;
	surveyed_server = surveys_databases() ? speaks_by_name() : 0;
	if (!is_unix)
		note_served(BPF_CORE_READ(sk, __sk_common.skc_num));
	if (listens)
		survey_queue(sk, is_unix, survey_listener((__u64)sk, is_unix));
	else
		survey_connection((__u64)sk);
	return 0;
}
