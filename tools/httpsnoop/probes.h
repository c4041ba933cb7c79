/* SPDX-License-Identifier: MIT */
/* Requests from the probes of providers.h. */
#pragma once

#include "trace/source.h"

extern struct source probes_source;

/*
 * Says that no other source is in use. Only then are the probes of the SDK's preload for Node
 * picked: they would displace the bytes, which also give statuses, sizes and HTTP/2.
 */
void probes_stand_alone(void);
