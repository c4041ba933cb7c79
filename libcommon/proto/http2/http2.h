/* SPDX-License-Identifier: MIT */
/* The parser of HTTP/2. It takes a struct listener. */
#pragma once

#include "proto/http/listener.h"

extern const struct protocol http2_protocol;

/* As its open(), after `Upgrade: h2c`. Takes over @exchange, which is stream 1. */
void *http2_open_upgraded(struct listener *listener, void *owner, struct exchange *exchange);
