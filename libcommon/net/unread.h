/* SPDX-License-Identifier: MIT */
/* Warns of a process that has TLS on its sockets, but never calls a TLS library that we can read.
 */
#pragma once

#include "trace/process.h"

void unread_note_ciphertext(struct session *session, const struct origin *origin);
void unread_note_clear_text(struct session *session, const struct origin *origin);

/* Warns if the process has had long enough, by @horizon, to call such a library. */
void unread_warn(struct process *process, u64 horizon);
