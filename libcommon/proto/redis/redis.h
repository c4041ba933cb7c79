/* SPDX-License-Identifier: MIT */
/* The parser of Redis's protocol, RESP2 and RESP3. Its listener is a struct query_listener. */
#pragma once

#include "net/protocol.h"

extern const struct protocol redis_protocol;
