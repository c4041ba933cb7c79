/* SPDX-License-Identifier: MIT */
/* The parser of FastCGI, which reports the HTTP requests that it carries to a struct listener. */
#pragma once

#include "proto/http/listener.h"

extern const struct protocol fastcgi_protocol;
