/* SPDX-License-Identifier: MIT */
/* One cause or place as text and as JSON. */
#pragma once

#include "cause/causes.h"
#include "stack/describe.h"

#define REPORT_WIDTH 100
#define CAUSE_LINES_MAX 2

/* Raw text, which has yet to be escaped. */
struct cause_lines {
	struct buf lines[CAUSE_LINES_MAX];
	size_t count;
};

/*
 * Describes @cause after @amount, such as " 81%". @noun is what one operation is called. The lines
 * fit REPORT_WIDTH less @margin, unless escaping widens them.
 */
void cause_word(struct cause_lines *out, const char *amount, const struct cause *cause,
		const char *noun, size_t margin);
void cause_lines_free(struct cause_lines *lines);

/* Shortens the text in @line from offset @from on to @width characters, with a mark. */
void line_fit(struct buf *line, size_t from, size_t width);

#define CAUSE_MEMBERS_MAX 10

/* The members that say what a cause is and where, with the memory that they point to. */
struct cause_members {
	struct value items[CAUSE_MEMBERS_MAX];
	size_t count;
	struct value label[LABEL_VALUES_MAX + 1];
	struct stack_description stack;
};

void cause_describe(struct cause_members *members, const struct cause *cause);
