/* SPDX-License-Identifier: MIT */
/* How queries look: as rows of text or JSON, as slices of --timeline, and as keys of reports. */
#pragma once

#include "proto/db/query.h"
#include "traffic/reporter.h"

struct printer {
	struct row_type row;
	struct query waiting; /* stands for input that no parser has seen */
};

/* Its context is a struct printer. */
extern const struct presenter query_presenter;

/* @layout is the user's list of columns, or NULL. */
int printer_init(struct printer *printer, const char *layout);
