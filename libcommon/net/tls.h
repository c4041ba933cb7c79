/* SPDX-License-Identifier: MIT */
/* The producer of the clear text that processes exchange with OpenSSL and Go's crypto/tls. */
#pragma once

#include "net/socket.h"

#define TLS_SOURCE "tls"

/* @sockets is NULL if the run does not read them. */
void tls_add(struct session *session, struct sockets *sockets, struct stream_reader reader);
