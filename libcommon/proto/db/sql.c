// SPDX-License-Identifier: MIT
/*
 * The SQL lexer: a state machine that takes one byte at a time. Words and punctuation go straight
 * into the result, and are taken back if they turn out to be part of a literal (TRUE, the E of
 * E'', a sign) or of a repeated item. The bytes of a string, number or comment never go there.
 */
#include "proto/db/sql.h"

#include "proto/db/password.h"

/* An item is folded only once it is complete, so the text may outgrow its limit for a while. */
#define WORKING_MAX (2 * STATEMENT_MAX)

enum lexer_state {
	BETWEEN_TOKENS,
	IN_WORD,
	IN_QUOTED_NAME,
	IN_NUMBER,
	IN_STRING,
	IN_DOLLAR_TAG,
	IN_DOLLAR_STRING,
	IN_LINE_COMMENT,
	IN_BLOCK_COMMENT,
	IN_VERSION, /* the digits with which an executable comment begins */
	AFTER_STRING,
	AFTER_EXPONENT_SIGN,
	AFTER_TWO_DASHES,
	AFTER_COMMENT_START,
	AFTER_PUNCTUATION, /* that may be the first of two bytes; it has not been written yet */
	STOPPED,
};

/* What a token means for the one after it. */
enum token {
	TOKEN_OPERATOR, /* or anything else that an operand follows */
	TOKEN_SIGN,
	TOKEN_NAME, /* or anything else that an operator follows */
	TOKEN_VALUE,
	TOKEN_IS,   /* IS or IS NOT, after which TRUE and NULL are keywords */
	TOKEN_NOT,  /* after which NULL is a keyword */
	TOKEN_LIST, /* IN or ARRAY */
};

enum list_kind {
	LIST_NONE,
	LIST_ITEMS, /* each ends at a comma or at the list's closing bracket */
	LIST_ROWS,  /* of VALUES; each ends at its own closing bracket */
};

static bool is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
	return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c & 0x80;
}

static bool is_any(struct slice word, const char *const *names)
{
	for (; *names; names++) {
		if ((word.data[0] | 0x20) == **names && slice_is(word, *names))
			return true;
	}
	return false;
}

#define IS_ANY(word, ...)                                                 \
	({                                                                \
		static const char *const names[] = { __VA_ARGS__, NULL }; \
		is_any(word, names);                                      \
	})

/* Writing the result */

static void stop(struct sql_lexer *lexer)
{
	lexer->state = STOPPED;
	lexer->is_cut = true;
}

static void begin_token(struct sql_lexer *lexer, char first)
{
	if (lexer->needs_space && lexer->text.len)
		buf_putc(&lexer->text, ' ');
	lexer->needs_space = false;
	lexer->token = lexer->text.len;
	buf_putc(&lexer->text, first);
}

static struct slice last_token(const struct sql_lexer *lexer)
{
	return (struct slice){ lexer->text.data + lexer->token, lexer->text.len - lexer->token };
}

static void take_back_token(struct sql_lexer *lexer)
{
	lexer->text.len = lexer->token;
	lexer->needs_space = false;
}

static void put_value(struct sql_lexer *lexer, enum lexer_state next)
{
	if (lexer->previous == TOKEN_SIGN)
		take_back_token(lexer);
	begin_token(lexer, '?');
	lexer->previous = TOKEN_VALUE;
	lexer->state = next;
}

/* Folding lists */

/* The list at the current depth, or NULL if that is too deep. */
static struct sql_list *current_list(struct sql_lexer *lexer)
{
	return lexer->depth < SQL_DEPTH_MAX ? &lexer->lists[lexer->depth] : NULL;
}

static bool is_in_list(struct sql_lexer *lexer, enum list_kind kind)
{
	const struct sql_list *list = current_list(lexer);

	return list && list->kind == kind;
}

static void begin_list(struct sql_lexer *lexer, enum list_kind kind)
{
	struct sql_list *list = current_list(lexer);

	if (list)
		*list = (struct sql_list){ .item = lexer->text.len, .kind = kind };
}

static bool repeats_previous(const struct buf *text, const struct sql_list *list)
{
	for (size_t a = list->previous, b = list->item;; a++, b++) {
		while (a < list->previous_end && text->data[a] == ' ')
			a++;
		while (b < text->len && text->data[b] == ' ')
			b++;
		if (a >= list->previous_end || b >= text->len)
			return a == list->previous_end && b == text->len;
		if (text->data[a] != text->data[b])
			return false;
	}
}

static void end_item(struct sql_lexer *lexer)
{
	struct sql_list *list = current_list(lexer);

	if (list->previous_end && repeats_previous(&lexer->text, list)) {
		lexer->text.len = list->previous_end;
	} else {
		list->previous = list->item;
		list->previous_end = lexer->text.len;
	}
}

static void put_comma(struct sql_lexer *lexer)
{
	struct sql_list *list = current_list(lexer);

	if (is_in_list(lexer, LIST_ITEMS))
		end_item(lexer);
	begin_token(lexer, ',');
	if (list)
		list->item = lexer->text.len;
}

static void open_bracket(struct sql_lexer *lexer, char c)
{
	bool is_inner_array = c == '[' && lexer->previous == TOKEN_OPERATOR;

	begin_token(lexer, c);
	lexer->depth++;
	begin_list(lexer, lexer->previous == TOKEN_LIST || is_inner_array ? LIST_ITEMS : LIST_NONE);
}

static void close_bracket(struct sql_lexer *lexer, char c)
{
	if (is_in_list(lexer, LIST_ITEMS))
		end_item(lexer);
	begin_token(lexer, c);
	if (!lexer->depth)
		return;
	lexer->depth--;
	if (is_in_list(lexer, LIST_ROWS))
		end_item(lexer);
}

/* Tokens */

static void put_punctuation(struct sql_lexer *lexer, char c)
{
	bool is_sign = (c == '-' || c == '+') && lexer->previous != TOKEN_NAME &&
		       lexer->previous != TOKEN_VALUE;
	bool closes = c == ')' || c == ']';

	if (c == ',')
		put_comma(lexer);
	else if (c == '(' || c == '[')
		open_bracket(lexer, c);
	else if (closes)
		close_bracket(lexer, c);
	else
		begin_token(lexer, c);
	lexer->previous = is_sign ? TOKEN_SIGN : closes ? TOKEN_NAME : TOKEN_OPERATOR;
	lexer->state = BETWEEN_TOKENS;
}

static enum token kind_of_word(struct slice word, enum token previous)
{
	if (IS_ANY(word, "true", "false"))
		return previous == TOKEN_IS ? TOKEN_NAME : TOKEN_VALUE;
	if (IS_ANY(word, "null"))
		return previous == TOKEN_OPERATOR ? TOKEN_VALUE : TOKEN_NAME;
	if (IS_ANY(word, "is"))
		return TOKEN_IS;
	if (IS_ANY(word, "not"))
		return previous == TOKEN_IS ? TOKEN_IS : TOKEN_NOT;
	if (IS_ANY(word, "in", "array"))
		return TOKEN_LIST;
	if (IS_ANY(word, "select", "where", "and", "or", "case", "when", "then", "else", "between",
		   "like", "limit", "offset", "having", "by", "to", "from", "default", "return",
		   "interval"))
		return TOKEN_OPERATOR;
	return TOKEN_NAME;
}

static void end_word(struct sql_lexer *lexer)
{
	struct slice word = last_token(lexer);

	if (IS_ANY(word, "values", "value"))
		begin_list(lexer, LIST_ROWS);
	else if (IS_ANY(word, "select") || (is_in_list(lexer, LIST_ROWS) && !IS_ANY(word, "row")))
		begin_list(lexer, LIST_NONE);
	/* MySQL applies a new mode to the statements that follow in the same message. */
	if (IS_ANY(word, "sql_mode"))
		lexer->backslash = SQL_BACKSLASH_UNKNOWN;
	lexer->previous = kind_of_word(word, lexer->previous);
	lexer->state = BETWEEN_TOKENS;
	if (lexer->previous == TOKEN_VALUE) {
		take_back_token(lexer);
		put_value(lexer, BETWEEN_TOKENS);
	}
}

static void begin_string(struct sql_lexer *lexer, char quote, enum sql_backslash backslash)
{
	lexer->quote = quote;
	lexer->string_backslash = backslash;
	lexer->is_escaped = false;
	put_value(lexer, IN_STRING);
}

/* A string whose opening quote does not directly follow a word. */
static void begin_bare_string(struct sql_lexer *lexer, char quote)
{
	const struct buf *text = &lexer->text;
	/* It may continue an E'' string, or be a name if MySQL's mode has ANSI_QUOTES. */
	bool is_unsure = lexer->previous == TOKEN_VALUE || quote == '"';

	if (lexer->last == '&' && text->len >= 2 && (text->data[text->len - 2] | 0x20) == 'u' &&
	    (text->len == 2 || !is_letter(text->data[text->len - 3])))
		lexer->text.len -= 2;
	begin_string(lexer, quote, is_unsure ? SQL_BACKSLASH_UNKNOWN : lexer->backslash);
}

/* A string that directly follows a word, which may be a prefix such as the X of X'1f'. */
static void begin_prefixed_string(struct sql_lexer *lexer)
{
	struct slice word = last_token(lexer);
	bool has_escapes = lexer->dialect == SQL_POSTGRES && IS_ANY(word, "e");

	if (has_escapes || IS_ANY(word, "b", "x", "n")) {
		take_back_token(lexer);
		lexer->previous = TOKEN_OPERATOR;
	} else {
		end_word(lexer);
	}
	begin_string(lexer, '\'', has_escapes ? SQL_BACKSLASH_ESCAPES : lexer->backslash);
}

static void begin_comment(struct sql_lexer *lexer, enum lexer_state state)
{
	lexer->state = state;
	lexer->needs_space = true;
	lexer->comment_depth = 1;
}

/* The states. Those that return a bool say whether they used the byte up. */

static void between_tokens(struct sql_lexer *lexer, char c)
{
	bool is_mysql = lexer->dialect == SQL_MYSQL;

	if (is_space(c)) {
		lexer->needs_space = true;
	} else if (is_letter(c) || (c == '$' && is_mysql)) {
		begin_token(lexer, c);
		lexer->state = IN_WORD;
	} else if (is_digit(c)) {
		put_value(lexer, IN_NUMBER);
	} else if (c == '\'' || (c == '"' && is_mysql)) {
		begin_bare_string(lexer, c);
	} else if (c == (is_mysql ? '`' : '"')) {
		begin_token(lexer, c);
		lexer->quote = c;
		lexer->previous = TOKEN_NAME;
		lexer->state = IN_QUOTED_NAME;
	} else if (c == '$') {
		lexer->tag[0] = c;
		lexer->tag_len = 1;
		put_value(lexer, IN_DOLLAR_TAG);
	} else if (c == '?' && is_mysql) {
		put_value(lexer, BETWEEN_TOKENS);
	} else if (c == '#' && is_mysql) {
		begin_comment(lexer, IN_LINE_COMMENT);
	} else if (c == '-' || c == '/' || c == '.' || c == '*') {
		lexer->state = AFTER_PUNCTUATION;
	} else if (c < ' ') {
		stop(lexer);
	} else {
		put_punctuation(lexer, c);
	}
}

static bool after_punctuation(struct sql_lexer *lexer, char c)
{
	if (lexer->last == '-' && c == '-') {
		lexer->state = AFTER_TWO_DASHES;
	} else if (lexer->last == '/' && c == '*') {
		begin_comment(lexer, AFTER_COMMENT_START);
	} else if (lexer->last == '*' && c == '/' && lexer->is_executable) {
		lexer->is_executable = false;
		lexer->needs_space = true;
		lexer->state = BETWEEN_TOKENS;
	} else if (lexer->last == '.' && is_digit(c)) {
		put_value(lexer, IN_NUMBER);
	} else {
		put_punctuation(lexer, lexer->last);
		return false;
	}
	return true;
}

/* In MySQL, two dashes begin a comment only before white space or a control character. */
static void after_two_dashes(struct sql_lexer *lexer, char c)
{
	if (lexer->dialect == SQL_POSTGRES || (u8)c <= ' ' || c == 0x7f) {
		begin_comment(lexer, IN_LINE_COMMENT);
	} else {
		put_punctuation(lexer, '-');
		lexer->state = AFTER_PUNCTUATION;
	}
}

/* MySQL runs a comment that begins with "!", and MariaDB also one that begins with "M!". */
static bool after_comment_start(struct sql_lexer *lexer, char c)
{
	if (lexer->dialect == SQL_MYSQL && c == 'M' && lexer->last == '*')
		return true;
	if (lexer->dialect == SQL_MYSQL && c == '!') {
		lexer->is_executable = true;
		lexer->state = IN_VERSION;
		return true;
	}
	lexer->last = 0;
	lexer->state = IN_BLOCK_COMMENT;
	return false;
}

/* Returns whether @c completed a delimiter, and so cannot also begin one. */
static bool in_block_comment(struct sql_lexer *lexer, char c)
{
	if (lexer->last == '/' && c == '*' && lexer->dialect == SQL_POSTGRES)
		lexer->comment_depth++;
	else if (lexer->last != '*' || c != '/')
		return false;
	else if (!--lexer->comment_depth)
		lexer->state = BETWEEN_TOKENS;
	return true;
}

static bool in_word(struct sql_lexer *lexer, char c)
{
	if (c == '$' && (lexer->last == '$' || lexer->text.data[lexer->token] == '$')) {
		/* A name to some servers, but a dollar quote to others or to its author. */
		take_back_token(lexer);
		stop(lexer);
	} else if (is_letter(c) || is_digit(c) || c == '$') {
		buf_putc(&lexer->text, c);
	} else if (c == '\'') {
		begin_prefixed_string(lexer);
	} else {
		end_word(lexer);
		return false;
	}
	return true;
}

/* A string inside a name suggests that the name's closing quote is missing. */
static void in_quoted_name(struct sql_lexer *lexer, char c)
{
	if (c == lexer->quote)
		lexer->state = BETWEEN_TOKENS;
	if (c == '\'' || (c == '"' && lexer->quote != c))
		stop(lexer);
	else
		buf_putc(&lexer->text, c);
}

/* Letters are taken too, for exponents and for numbers such as 0x1f and 1_000. */
static bool in_number(struct sql_lexer *lexer, char c)
{
	if ((c == '-' || c == '+') && (lexer->last | 0x20) == 'e')
		lexer->state = AFTER_EXPONENT_SIGN;
	else if (!is_digit(c) && !is_letter(c) && c != '.')
		lexer->state = BETWEEN_TOKENS;
	return lexer->state != BETWEEN_TOKENS;
}

/*
 * In Shift JIS, GBK and Big5, a character's second byte can equal a backslash. The encoding is not
 * known, so neither is the meaning of a backslash that follows a byte outside ASCII.
 */
static void in_string(struct sql_lexer *lexer, char c)
{
	bool may_escape = lexer->last == '\\' && lexer->string_backslash != SQL_BACKSLASH_PLAIN;
	bool is_escaped = lexer->is_escaped;

	if (c == '\\' && lexer->last != '\\')
		lexer->may_be_trail = lexer->last & 0x80;
	lexer->is_escaped = c == '\\' && !is_escaped;

	/* A server that is too old to run an executable comment ends it here. */
	if (lexer->is_executable && lexer->last == '*' && c == '/')
		stop(lexer);
	if (c != lexer->quote)
		return;
	if (may_escape && (lexer->may_be_trail ||
			   (is_escaped && lexer->string_backslash == SQL_BACKSLASH_UNKNOWN)))
		stop(lexer);
	else if (!may_escape || !is_escaped)
		lexer->state = AFTER_STRING;
}

/* A letter here suggests a quote that the application failed to escape, as in 'O'Brien'. */
static bool after_string(struct sql_lexer *lexer, char c)
{
	if (is_letter(c))
		stop(lexer);
	else
		lexer->state = c == lexer->quote ? IN_STRING : BETWEEN_TOKENS;
	return lexer->state != BETWEEN_TOKENS;
}

static void in_dollar_tag(struct sql_lexer *lexer, char c)
{
	if (is_digit(c) && lexer->tag_len == 1) {
		lexer->state = IN_NUMBER;
	} else if (lexer->tag_len == SQL_TAG_MAX || !(is_letter(c) || is_digit(c) || c == '$')) {
		stop(lexer);
	} else {
		lexer->tag[lexer->tag_len++] = c;
		lexer->tag_matched = 0;
		lexer->state = c == '$' ? IN_DOLLAR_STRING : IN_DOLLAR_TAG;
	}
}

static void in_dollar_string(struct sql_lexer *lexer, char c)
{
	lexer->tag_matched =
		c == lexer->tag[lexer->tag_matched] ? lexer->tag_matched + 1 : c == '$';
	if (lexer->tag_matched == lexer->tag_len)
		lexer->state = BETWEEN_TOKENS;
}

/* Returns false if @c ended a token without being part of it, and must be given again. */
static bool step(struct sql_lexer *lexer, char c)
{
	bool is_used = true;

	switch ((enum lexer_state)lexer->state) {
	case BETWEEN_TOKENS:
		between_tokens(lexer, c);
		break;
	case IN_WORD:
		is_used = in_word(lexer, c);
		break;
	case IN_QUOTED_NAME:
		in_quoted_name(lexer, c);
		break;
	case IN_NUMBER:
		is_used = in_number(lexer, c);
		break;
	case IN_STRING:
		in_string(lexer, c);
		break;
	case IN_DOLLAR_TAG:
		in_dollar_tag(lexer, c);
		break;
	case IN_DOLLAR_STRING:
		in_dollar_string(lexer, c);
		break;
	case IN_LINE_COMMENT:
		if (c == '\n' || (c == '\r' && lexer->dialect == SQL_POSTGRES))
			lexer->state = BETWEEN_TOKENS;
		break;
	case IN_BLOCK_COMMENT:
		if (in_block_comment(lexer, c))
			c = 0;
		break;
	case IN_VERSION:
		is_used = is_digit(c);
		lexer->state = is_used ? IN_VERSION : BETWEEN_TOKENS;
		break;
	case AFTER_STRING:
		is_used = after_string(lexer, c);
		break;
	case AFTER_EXPONENT_SIGN:
		lexer->state = is_digit(c) ? IN_NUMBER : AFTER_PUNCTUATION;
		return false;
	case AFTER_TWO_DASHES:
		after_two_dashes(lexer, c);
		return false;
	case AFTER_COMMENT_START:
		is_used = after_comment_start(lexer, c);
		break;
	case AFTER_PUNCTUATION:
		is_used = after_punctuation(lexer, c);
		break;
	case STOPPED:
		break;
	}
	if (is_used)
		lexer->last = c;
	return is_used;
}

/* Most bytes are inside a word or a string. Takes a run of those, and returns its length. */
static size_t take_run(struct sql_lexer *lexer, const char *data, size_t size)
{
	size_t len = 0;

	if (lexer->state == IN_WORD) {
		size = min(size, WORKING_MAX + 1 - lexer->text.len);
		while (len < size && (is_letter(data[len]) || is_digit(data[len])))
			len++;
		buf_add(&lexer->text, data, len);
	} else if (lexer->state == IN_STRING && !lexer->is_escaped && !lexer->is_executable) {
		while (len < size && data[len] != lexer->quote && data[len] != '\\')
			len++;
	}
	if (len)
		lexer->last = data[len - 1];
	return len;
}

/* With room reserved, no token can fail to be written and leave an offset beyond the text. */
static bool has_room(struct buf *text)
{
	return text->len <= WORKING_MAX && !text->failed &&
	       (text->capacity - text->len >= 8 || buf_grow(text, 64));
}

static void lex(struct sql_lexer *lexer, struct slice bytes)
{
	for (size_t at = 0; at < bytes.len && lexer->state != STOPPED;) {
		if (has_room(&lexer->text))
			at += take_run(lexer, bytes.data + at, bytes.len - at) ?:
				      step(lexer, bytes.data[at]);
		else
			stop(lexer);
	}
}

/* The interface */

void sql_begin(struct sql_lexer *lexer, enum sql_dialect dialect, enum sql_backslash backslash,
	       bool reveals)
{
	*lexer = (struct sql_lexer){ .dialect = dialect,
				     .backslash = backslash,
				     .reveals = reveals };
}

void sql_feed(struct sql_lexer *lexer, struct slice bytes)
{
	if (!bytes.len || sql_is_done(lexer))
		return;
	if (!bytes.data) {
		/* An unfinished word may be the start of TRUE or FALSE. */
		if (lexer->state == IN_WORD)
			take_back_token(lexer);
		stop(lexer);
		lexer->is_verbatim_cut = true;
		return;
	}
	if (lexer->reveals) {
		size_t room = WORKING_MAX - lexer->verbatim.len;

		lexer->is_verbatim_cut = bytes.len > room;
		bytes.len = min(bytes.len, room);
		buf_add(&lexer->verbatim, bytes.data, bytes.len);
	}
	lex(lexer, bytes);
	if (lexer->is_verbatim_cut)
		stop(lexer);
}

bool sql_is_done(const struct sql_lexer *lexer)
{
	return lexer->reveals ? lexer->is_verbatim_cut : lexer->is_cut;
}

void sql_end(struct sql_lexer *lexer)
{
	struct buf *text = &lexer->text, whole;

	if (lexer->state != IN_QUOTED_NAME)
		lex(lexer, (struct slice){ " ", 1 });
	while (text->len && (text->data[text->len - 1] == ' ' ||
			     (text->data[text->len - 1] == ';' && !lexer->is_cut)))
		text->len--;
	if (lexer->reveals && !lexer->verbatim.failed &&
	    !sql_has_password(slice_of(text), slice_of(&lexer->verbatim), lexer->is_cut)) {
		buf_free(text);
		*text = lexer->verbatim;
		lexer->verbatim = (struct buf){};
		lexer->is_cut = lexer->is_verbatim_cut;
	}
	buf_free(&lexer->verbatim);
	if (text->len <= STATEMENT_MAX)
		return;
	whole = *text;
	*text = (struct buf){};
	slice_add_within(text, slice_of(&whole), STATEMENT_MAX);
	lexer->is_cut = true;
	buf_free(&whole);
}

void sql_end_into(struct sql_lexer *lexer, struct query *query)
{
	sql_end(lexer);
	buf_free(&query->statement);
	query->statement = lexer->text;
	query->statement_cut = lexer->is_cut;
	lexer->text = (struct buf){};
}

void sql_free(struct sql_lexer *lexer)
{
	buf_free(&lexer->text);
	buf_free(&lexer->verbatim);
}
