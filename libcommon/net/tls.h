/* SPDX-License-Identifier: MIT */
/* The producer of the clear text that processes exchange with OpenSSL and Go's crypto/tls. */
#pragma once

#include "net/socket.h"

#define TLS_SOURCE "tls"

/* Returns the reader for the sockets that carry TLS. Without @reader's protocols, it only warns of
 * those. */
struct stream_reader tls_new(struct session *session, struct stream_reader reader);
