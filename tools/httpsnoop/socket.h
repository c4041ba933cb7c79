/* SPDX-License-Identifier: MIT */
/* Requests from the bytes that processes read and write on their sockets. */
#pragma once

#include "trace/source.h"

extern struct source socket_source;
