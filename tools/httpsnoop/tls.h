/* SPDX-License-Identifier: MIT */
/* Requests from the clear text that processes exchange with OpenSSL and Go's crypto/tls. */
#pragma once

#include "trace/source.h"

extern struct source tls_source;

/* The source's pick(). */
int tls_pick(struct module *module, struct binary *binary);

/*
 * A process that has TLS on a socket, and yet calls none of the functions that we watch, gets the
 * run a warning. These two say which of those things it has been seen to do.
 */
void tls_note_encrypted(const struct origin *origin);
void tls_note_readable(pid_t pid);

/* Warns of those that have had their chance by @horizon. */
void tls_warn_of_unread(u64 horizon);
void tls_forget_process(pid_t pid);
void tls_forget_processes(void);
