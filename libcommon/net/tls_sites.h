/* SPDX-License-Identifier: MIT */
/* The functions of TLS libraries that get sites. */
#pragma once

#include "trace/site.h"

int tls_sites_pick(struct producer *producer, struct binary *binary, bool with_stacks);
