/* SPDX-License-Identifier: MIT */
/* How much of a connection's bytes is copied, whether from a socket or from a TLS library. */
#pragma once

#include "bpf/include/shared.h"

#define PIECE_BYTES 8192 /* the most in one record */
#define ADVICE_SLOTS 1024

/*
 * What user space can do without, in the slot of a connection's id modulo ADVICE_SLOTS. Each word
 * names the connection that it means, so advice that is overwritten costs only some copying.
 */
struct advice {
	__u64 skip_until[2]; /* the id, and below it the low half of an offset */
	__u32 drop;	     /* the id */
};
