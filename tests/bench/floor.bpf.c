// SPDX-License-Identifier: MIT
/* The empty programs of floor.c. */
#include "bpf/include/common.bpf.h"

SEC("uprobe")
int at_probe(void *ctx)
{
	return 0;
}

SEC("raw_tp/sock_send_length")
int at_send(void *ctx)
{
	return 0;
}

SEC("raw_tp/sock_recv_length")
int at_receive(void *ctx)
{
	return 0;
}
