/* SPDX-License-Identifier: MIT */
/* --direct: the producer of spans that the SDK counts inside the process. */
#pragma once

#include "report.h"

/* NULL if memory runs out. */
struct direct *direct_new(struct session *session, struct report *report);

int direct_check_found(void *context);
