/* SPDX-License-Identifier: MIT */
/* Requests from the probes of providers.h. */
#pragma once

#include "trace/source.h"

extern struct source probes_source;
