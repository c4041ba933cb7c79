/* SPDX-License-Identifier: MIT */
/* The parser of PostgreSQL's protocol, version 3. Its listener is a struct query_listener. */
#pragma once

#include "net/protocol.h"

extern const struct protocol postgres_protocol;
