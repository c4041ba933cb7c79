/* SPDX-License-Identifier: MIT */
/* Rows of output. One table of columns gives the text, the JSON and the list of fields. */
#pragma once

#include "bpf/include/origin.h"
#include "report/value.h"

#define ROW_COLUMNS_MAX 32

struct column {
	const char *name;   /* in JSON; NULL for text only */
	const char *header; /* in text; NULL for JSON only */
	int width;	    /* negative aligns to the left */
};

struct row_type {
	const char *type;
	const struct column *columns;
	size_t count;
	/* The headers shown in text, with commas between. Events also have TIME, PID, TID, COMM. */
	const char *layout;

	/* Private. */
	struct {
		u8 index;
		int width;
	} shown[ROW_COLUMNS_MAX];
	size_t shown_count;
	u64 header_section; /* where its header was last printed */
};

#define ROW_TYPE(name, table, shown)                                                              \
	{                                                                                         \
		.type = (name), .columns = (table), .count = ARRAY_SIZE(table), .layout = (shown) \
	}

/* Replaces the layout with one that a user typed, in any case; JSON names are taken too. */
int row_set_layout(struct row_type *type, const char *layout);

/* Widens the columns to hold @values, for a table that is known before it is printed. */
void row_fit(struct row_type *type, const struct value *values);

/* @values has one value for each column. In text, a header comes before the first row. */
void row_print(struct row_type *type, const struct value *values);

/*
 * The same for an event, which also keeps count of cuts and obeys --max-events. It does not add
 * to totals.events, since a tool also sees events that it does not print. @stack is a list of
 * names, innermost first, or an unknown value; NULL or absent without --stack.
 */
void row_event(struct row_type *type, const struct origin *origin, const struct value *values,
	       const struct value *stack);

/* Whether --max-events have been printed. */
bool rows_are_complete(void);

/* From now on, counts events as lost instead of printing them. */
void rows_abandon(void);

/* Call it after printing something else, so that the next event repeats its header. */
void rows_interrupt(void);
