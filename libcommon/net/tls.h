/* SPDX-License-Identifier: MIT */
/* The producer of the clear text that processes exchange with OpenSSL, GnuTLS and Go's TLS. */
#pragma once

#include "net/socket.h"

#define TLS_SOURCE "tls"

/*
 * Returns the reader for the sockets that carry TLS, which sockets_new() takes. If @reader has no
 * protocols, no library is probed, and those sockets only cause a warning.
 */
struct stream_reader tls_new(struct session *session, struct stream_reader reader);
