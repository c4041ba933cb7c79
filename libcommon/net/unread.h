/* SPDX-License-Identifier: MIT */
/* Warns of TLS connections whose clear text was never seen, and says why. */
#pragma once

#include "net/ciphertext.h"
#include "trace/process.h"

/*
 * Whether a socket has carried more than a handshake and alerts. On one that predates the run, the
 * first call of the library may have been missed, so more is asked of it until it @is_finished.
 */
bool unread_has_data(const struct ciphertext *text, bool is_finished);

/* Notes clear text of a session whose socket is unknown, and so may be any in its process. */
void unread_note_untied(struct session *session, const struct origin *origin);

/* For a socket with data and no session. @protocols are those read in TLS, as enum speaks. */
void unread_warn(struct session *session, pid_t pid, const struct ciphertext *text, u32 protocols);

/* For a new socket whose session was seen only after some of its clear text had passed. */
void unread_warn_if_late(struct session *session, pid_t pid);
