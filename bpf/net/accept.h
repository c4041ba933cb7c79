/* SPDX-License-Identifier: MIT */
/* What bpf/net/accept.bpf.c tells user space about a connection. */
#pragma once

#include "bpf/net/stream.h"

enum accept_event {
	ACCEPT_BEGIN,
	ACCEPT_END,
};

struct accept_record {
	struct record head; /* its kind is an enum accept_event; it names the accepting thread */
	__u64 accepted_at;
	struct peer_address peer;
};
