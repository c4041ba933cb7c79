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
#define PROTOCOL_TCP 6
#define RCV_SHUTDOWN 1
#define SEND_SHUTDOWN 2
#define TCP_FIN_WAIT1 4
#define TCP_LAST_ACK 9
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

struct socket {
	struct file___net *file;
	struct sock *sk;
};

struct in6_addr___net {
	__u8 bytes[16];
};

struct sock_common {
	__u32 skc_daddr;
	__u16 skc_dport;
	__u16 skc_family;
	struct in6_addr___net skc_v6_daddr;
};

struct sock {
	struct sock_common __sk_common;
	__u16 sk_type;
	__u16 sk_protocol;
	__u8 sk_shutdown;
	struct socket *sk_socket;
};

struct inet_connection_sock {
	const struct tcp_ulp_ops *icsk_ulp_ops;
};

struct tcp_sock {
	__u32 copied_seq, rcv_nxt, write_seq, snd_una;
	__u64 bytes_received, bytes_acked;
};

struct unix_address {
	int len;
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

#pragma clang attribute pop

static __always_inline struct sock *sock_of_fd(__u32 fd)
{
	struct task_struct___net *task = (void *)bpf_get_current_task_btf();
	struct file___net *file;
	struct socket *socket;

	if (bpf_probe_read_kernel(&file, sizeof(void *),
				  BPF_CORE_READ(task, files, fdt, fd) + fd) ||
	    (BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE_MASK) != FILE_TYPE_SOCKET)
		return NULL;
	socket = BPF_CORE_READ(file, private_data);
	return BPF_CORE_READ(socket, sk);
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

/*
 * The sequence number of the next byte for the process to read or write. A FIN takes one too; in
 * doubt the result is one too low, which hides a missed byte but never makes one up.
 */
static __always_inline __u32 tcp_position(struct sock *sk, __u8 direction)
{
	struct tcp_sock *tcp = (void *)sk;
	__u32 seq = tcp_seq(sk, direction);

	if (direction == DIR_OUT)
		return seq - sock_has_shut(sk, SEND_SHUTDOWN);
	return seq - (sock_has_shut(sk, RCV_SHUTDOWN) && seq == BPF_CORE_READ(tcp, rcv_nxt));
}

/* Whether the @len bytes that just passed are all that ever did. */
static __always_inline bool tcp_is_new(struct sock *sk, __u8 direction, __u32 len)
{
	struct tcp_sock *tcp = (void *)sk;
	__u32 unread = BPF_CORE_READ(tcp, rcv_nxt) - tcp_position(sk, DIR_IN);
	__u32 unacked = tcp_position(sk, DIR_OUT) - BPF_CORE_READ(tcp, snd_una);
	__u64 read = BPF_CORE_READ(tcp, bytes_received) - unread;
	__u64 written = BPF_CORE_READ(tcp, bytes_acked) + unacked;

	/* On the side that connected, the SYN counts as written. */
	return direction == DIR_IN ? read == len && !written : written == len + 1ULL && !read;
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

static __always_inline void read_peer(struct sock *sk, struct peer_address *address)
{
	struct sock_common *common = &sk->__sk_common;

	address->family = BPF_CORE_READ(common, skc_family);
	address->port = BPF_CORE_READ(common, skc_dport);
	address->address_len = 0;
	if (address->family == AF_UNIX)
		read_unix_name(sk, address);
	else if (address->family == AF_INET)
		bpf_core_read(address->address, 4, &common->skc_daddr);
	else if (bpf_core_field_exists(common->skc_v6_daddr))
		bpf_core_read(address->address, 16, &common->skc_v6_daddr);
}
