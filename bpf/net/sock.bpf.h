/* SPDX-License-Identifier: MIT */
/*
 * Reading the kernel's sockets. These functions also accept pointers that the verifier does not
 * trust.
 */
#pragma once

#include "bpf/include/common.bpf.h"
#include "bpf/net/stream.h"

#include <bpf/bpf_core_read.h>

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define SOCK_DGRAM 2
#define PROTOCOL_TCP 6
#define PROTOCOL_MPTCP 262
#define RCV_SHUTDOWN 1
#define SEND_SHUTDOWN 2
#define TCP_ESTABLISHED 1
#define TCP_SYN_RECV 3
#define TCP_FIN_WAIT1 4
#define TCP_CLOSE 7
#define TCP_CLOSE_WAIT 8
#define TCP_LAST_ACK 9
#define TCP_LISTEN 10
#define FILE_TYPE_MASK 0170000
#define FILE_TYPE_SOCKET 0140000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct inode___net {
	__u16 i_mode;
	unsigned long i_ino;
};

struct file___net {
	struct inode___net *f_inode;
	void *private_data;
};

struct fdtable___net {
	struct file___net **fd;
};

struct files_struct___net {
	struct fdtable___net *fdt;
};

struct task_struct___net {
	struct files_struct___net *files;
};

struct list_head {
	struct list_head *next;
};

struct wait_queue_head {
	struct list_head head;
};

struct wait_queue_entry {
	void *private; /* NULL in an epoll set's */
	struct list_head entry;
};

struct eventpoll {
	struct wait_queue_head wq; /* the threads in epoll_wait() */
};

struct epitem {
	struct eventpoll *ep;
};

struct eppoll_entry {
	struct epitem *base;
	struct wait_queue_entry wait;
};

struct socket_wq {
	struct wait_queue_head wait;
};

struct socket {
	struct socket_wq wq;
	struct file___net *file;
	struct sock *sk;
};

struct in6_addr___net {
	__u8 bytes[16];
};

struct sock_common {
	__u32 skc_daddr, skc_rcv_saddr;
	__u16 skc_dport, skc_num;
	__u16 skc_family;
	__u8 skc_state;
	struct in6_addr___net skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sk_buff {
	struct sk_buff *next;
	struct sock *sk;
	char cb[48];
	unsigned int len;
};

/* What a unix socket keeps in a buffer's @cb. */
struct unix_skb_parms {
	__u32 consumed;
};

struct sk_buff_head {
	struct sk_buff *next, *prev;
	__u32 qlen;
};

typedef struct {
	int counter;
} atomic_t;

struct sock {
	struct sock_common __sk_common;
	__u16 sk_type;
	__u16 sk_protocol;
	__u8 sk_shutdown;
	struct socket *sk_socket;
	struct sk_buff_head sk_receive_queue;
	__u32 sk_ack_backlog, sk_max_ack_backlog;
	atomic_t sk_drops;
};

struct request_sock {
	struct request_sock *dl_next;
	struct sock *sk;
};

struct request_sock_queue {
	struct request_sock *rskq_accept_head;
	__u8 rskq_defer_accept;
};

struct tcp_ulp_ops {
	char name[16];
};

struct inet_connection_sock {
	struct request_sock_queue icsk_accept_queue;
	const struct tcp_ulp_ops *icsk_ulp_ops;
	struct {
		__u32 lrcvtime;
	} icsk_ack;
};

struct tcp_sock {
	__u32 copied_seq, rcv_nxt, write_seq, snd_una, snd_nxt;
	__u32 snd_wl1; /* where the peer's latest segment began */
	__u32 data_segs_in, data_segs_out, lsndtime, srtt_us;
	__u32 chrono_start, chrono_stat[3];
	__u64 bytes_received, bytes_acked, first_tx_mstamp, tcp_mstamp;
};

struct mptcp_sock {
	__u64 bytes_received, bytes_consumed;
	__u32 token;
};

typedef struct refcount_struct {
	atomic_t refs;
} refcount_t;

struct unix_address {
	refcount_t refcnt;
	int len;
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

#pragma clang attribute pop

/* A tracepoint's own argument can be read directly, which is much cheaper than a helper call. */
#define FIELD(is_trusted, pointer, field) \
	((is_trusted) ? (pointer)->field : BPF_CORE_READ(pointer, field))

const volatile __u64 jiffy_ns;

/* NULL if it is no socket. */
static __always_inline struct sock *sock_of_file(struct file___net *file)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);

	if ((BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE_MASK) != FILE_TYPE_SOCKET)
		return NULL;
	return BPF_CORE_READ(socket, sk);
}

static __always_inline struct sock *sock_of_fd(__u32 fd)
{
	struct task_struct___net *task = (void *)bpf_get_current_task_btf();
	struct file___net *file;

	bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(task, files, fdt, fd) + fd);
	return sock_of_file(file);
}

/* An accepted socket shares its listener's name, or inherits its limit. */
static __always_inline bool sock_is_accepted(struct sock *sk)
{
	if (BPF_CORE_READ(sk, __sk_common.skc_family) == AF_UNIX)
		return BPF_CORE_READ((struct unix_sock *)sk, addr, refcnt.refs.counter) > 1;
	return BPF_CORE_READ(sk, sk_max_ack_backlog);
}

/* How many of the kernel's ticks ago TCP noted @time. */
static __always_inline __u32 jiffies_since(__u32 time)
{
	__s32 age = bpf_jiffies64() - time;

	return age > 0 ? age : 0;
}

static __always_inline bool sock_has_kernel_tls(struct sock *sk)
{
	const struct tcp_ulp_ops *ulp =
		BPF_CORE_READ((struct inet_connection_sock *)sk, icsk_ulp_ops);
	char name[4];

	return BPF_CORE_READ(sk, sk_protocol) == PROTOCOL_TCP && ulp &&
	       !bpf_core_read(name, sizeof(name), &ulp->name) && name[0] == 't' && name[1] == 'l';
}

/* A number for the listener that accepted the socket, or that it is. Rarely, two share one. */
static __always_inline __u16 sock_service(struct sock *sk)
{
	if (BPF_CORE_READ(sk, __sk_common.skc_family) == AF_UNIX)
		return (__u64)BPF_CORE_READ((struct unix_sock *)sk, addr) * GOLDEN >> 48;
	return BPF_CORE_READ(sk, __sk_common.skc_num);
}

static __always_inline bool sock_has_shut(struct sock *sk, __u8 half)
{
	return BPF_CORE_READ_BITFIELD_PROBED(sk, sk_shutdown) & half;
}

/* Whether TCP's sequence numbers count the bytes that the process sees: not under kernel TLS. */
static __always_inline bool sock_is_plain_tcp(struct sock *sk)
{
	return BPF_CORE_READ(sk, __sk_common.skc_family) != AF_UNIX &&
	       BPF_CORE_READ(sk, sk_protocol) == PROTOCOL_TCP &&
	       !BPF_CORE_READ((struct inet_connection_sock *)sk, icsk_ulp_ops);
}

static __always_inline __u32 tcp_seq(struct sock *sk, __u8 direction)
{
	struct tcp_sock *tcp = (void *)sk;

	return direction == DIR_OUT ? BPF_CORE_READ(tcp, write_seq) :
				      BPF_CORE_READ(tcp, copied_seq);
}

/* A unix client is usually unnamed, so both ends are shown under the listener's name. */
static __always_inline void read_unix_name(struct sock *sk, struct peer_address *address)
{
	struct unix_sock *own = (void *)sk, *peer = (void *)BPF_CORE_READ(own, peer);
	struct unix_address *name = BPF_CORE_READ(peer, addr) ?: BPF_CORE_READ(own, addr);
	__u32 len = BPF_CORE_READ(name, len) - sizeof(address->family);
	/* A struct sockaddr_un ends the struct. */
	void *path = (void *)name + bpf_core_type_size(struct unix_address) + sizeof(__u16);

	if (len <= SOCKET_ADDRESS_MAX && !bpf_probe_read_kernel(address->address, len, path))
		address->address_len = len;
}

/* @key is the address of a struct sock. */
__verified_once int read_peer(__u64 key, struct peer_address *address)
{
	struct sock *sk = (struct sock *)key;
	struct sock_common *common = &sk->__sk_common;

	if (!address)
		return 0;
	address->family = BPF_CORE_READ(common, skc_family);
	address->port = BPF_CORE_READ(common, skc_dport);
	address->address_len = 0;
	if (address->family == AF_UNIX)
		read_unix_name(sk, address);
	else if (address->family == AF_INET)
		bpf_core_read(address->address, 4, &common->skc_daddr);
	else if (address->family != AF_INET6)
		address->port = 0;
	else if (bpf_core_field_exists(common->skc_v6_daddr))
		bpf_core_read(address->address, 16, &common->skc_v6_daddr);
	return 0;
}
