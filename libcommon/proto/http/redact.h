/* SPDX-License-Identifier: MIT */
/* Hiding the values of queries. */
#pragma once

#include "proto/http/exchange.h"

/*
 * Appends @text, a URL or a header that may hold some, with "*" for each value after its first
 * "?" or "#". A parameter without "=" may be a bare token, so it counts as a value.
 */
void redact(struct buf *out, struct slice text);
