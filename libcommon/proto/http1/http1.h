/* SPDX-License-Identifier: MIT */
/* The parser of HTTP/1.0 and HTTP/1.1. It claims any stream, and takes a struct listener. */
#pragma once

#include "proto/http/listener.h"

extern const struct protocol http1_protocol;
