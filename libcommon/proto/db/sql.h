/* SPDX-License-Identifier: MIT */
/*
 * Normalises an SQL statement that arrives in pieces, of any length, in bounded memory.
 *
 * Literals and placeholders become "?". Comments and a final semicolon are dropped, and each run of
 * white space becomes one space. In an IN list, an array or the rows of VALUES, an item that
 * repeats the one before it is dropped, so "IN (1, 2, 3)" becomes "IN (?)".
 *
 * Where the lexer cannot be sure whether it is inside a literal, it cuts the statement.
 */
#pragma once

#include "proto/db/query.h"

#define SQL_TAG_MAX 64	/* of a dollar quote's delimiter; a longer one cuts the statement */
#define SQL_DEPTH_MAX 8 /* lists inside more brackets than this are not folded */

enum sql_dialect {
	SQL_POSTGRES,
	SQL_MYSQL,
};

/* What a backslash does in an ordinary string, which is a setting of the server. */
enum sql_backslash {
	SQL_BACKSLASH_UNKNOWN, /* the statement is cut at a quote that a backslash may escape */
	SQL_BACKSLASH_ESCAPES,
	SQL_BACKSLASH_PLAIN,
};

/* The list inside one pair of brackets. The numbers are offsets into the normalised text. */
struct sql_list {
	u16 previous, previous_end; /* the last item that was kept; the end is 0 if there is none */
	u16 item;
	u8 kind;
};

struct sql_lexer {
	/* The result, after sql_end(): at most STATEMENT_MAX bytes. The caller may take @text. */
	struct buf text;
	bool is_cut;

	/* The rest is private. */
	bool reveals;
	bool is_verbatim_cut;
	struct buf verbatim;
	enum sql_dialect dialect;
	enum sql_backslash backslash;
	enum sql_backslash string_backslash; /* in the string that is being read */
	u8 state;
	u8 previous;	    /* the kind of the last token */
	char last;	    /* the byte before the current one */
	char quote;	    /* that ends the current string or name */
	bool needs_space;   /* before the next token */
	bool is_escaped;    /* an odd number of backslashes came just before */
	bool may_be_trail;  /* the first of them may be the second byte of a character */
	bool is_executable; /* inside a MySQL comment that the server runs */
	u8 tag_len, tag_matched;
	u16 token; /* where the last token begins in @text */
	u32 comment_depth;
	u32 depth; /* of brackets */
	struct sql_list lists[SQL_DEPTH_MAX];
	char tag[SQL_TAG_MAX];
};

/*
 * With @reveals the result is the statement as it was sent, unless it sets or compares a password:
 * such a statement is normalised all the same.
 */
void sql_begin(struct sql_lexer *lexer, enum sql_dialect dialect, enum sql_backslash backslash,
	       bool reveals);

/* Takes the next bytes. If @bytes.data is NULL they are a gap, which cuts the statement. */
void sql_feed(struct sql_lexer *lexer, struct slice bytes);

/* Whether the statement has been cut, so that the rest of it may as well be a gap. */
bool sql_is_done(const struct sql_lexer *lexer);

/* Completes @lexer->text and @lexer->is_cut. */
void sql_end(struct sql_lexer *lexer);

/* Calls sql_end() and moves the result into @query. Nothing is left to free. */
void sql_end_into(struct sql_lexer *lexer, struct query *query);

/* May be called at any point, more than once, and on a lexer that is all zeroes. */
void sql_free(struct sql_lexer *lexer);
