/* SPDX-License-Identifier: MIT */
/* --direct: the source of spans that the SDK counts inside the process. */
#pragma once

#include "trace/source.h"

extern struct source direct_source;

int direct_check_found(void);
