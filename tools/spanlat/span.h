/* SPDX-License-Identifier: MIT */
/* One span, as an operation. */
#pragma once

#include "bpf/spanlat/spanlat.h"
#include "probe/operands.h"
#include "report/operation.h"

/* Its texts point into the record that it came from, or in a copy into @texts. */
struct span {
	struct operation operation;
	struct value name;
	struct gains gains;
	struct value args[USDT_ARGS_MAX]; /* one for each of options.args */
	char *texts;
};

extern const struct operation_type span_type;
