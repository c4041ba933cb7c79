// SPDX-License-Identifier: MIT
/* Both forms of a command come down to add_text() and end_word(), which decide what is shown. */
#include "proto/redis/command.h"

#include "bpf/net/redis.h"

static bool is_revealing(const struct command *command)
{
	return command->reveals && !command->is_hiding;
}

static bool may_be_keyword(const struct command *command)
{
	return !command->words ||
	       (command->words == 1 && command->traits & REDIS_HAS_SUBCOMMANDS) ||
	       (command->words == 2 && command->traits & REDIS_SETS_REPLY_MODE) ||
	       (is_revealing(command) && command->traits & REDIS_MAY_HOLD_PASSWORD);
}

static void put(struct command *command, const char *text)
{
	if (command->query)
		query_add_text(command->query, (struct slice){ text, strlen(text) });
}

static void hide_rest(struct command *command)
{
	if (!command->is_hiding)
		put(command, command->words ? " ?" : "?");
	command->is_hiding = true;
}

/* Quotes it where it could be misread as several, or as none. */
static void put_argument(struct command *command)
{
	struct slice text = slice_of(&command->argument);
	bool needs_quotes = !text.len || memchr(text.data, ' ', text.len);

	put(command, command->words ? " " : "");
	put(command, needs_quotes ? "\"" : "");
	for (size_t from = 0, i = 0; from < text.len; i++) {
		if (i < text.len && !(needs_quotes && text.data[i] == '"'))
			continue;
		query_add_text(command->query, (struct slice){ text.data + from, i - from });
		put(command, i < text.len ? "\\\"" : "");
		from = i + 1;
	}
	put(command, needs_quotes ? "\"" : "");
	command->is_hiding |= command->query->statement_cut;
}

/* @text has no data for a gap. */
static void add_text(struct command *command, struct slice text)
{
	/* A gap or a NUL is kept as a backslash, which no name has. */
	for (size_t i = 0;
	     i < text.len && command->word_len < COMMAND_WORD_KEPT - 1 && may_be_keyword(command);
	     i++) {
		char c = (char)(text.data && text.data[i] ? text.data[i] : '\\');

		command->word[command->word_len++] = (char)(c >= 'a' && c <= 'z' ? c - 32 : c);
	}
	if (!is_revealing(command))
		return;
	if (text.data) {
		/* With more than the statement can take, so that it is marked as cut. */
		buf_add(&command->argument, text.data,
			min(text.len, STATEMENT_MAX + 4 - command->argument.len));
		return;
	}
	if (command->argument.len)
		put_argument(command);
	command->query->statement_cut = true;
	command->is_hiding = true;
}

/* Returns whether the word is the command's name, or its subcommand's. */
static bool extend_name(struct command *command)
{
	size_t len = strlen(command->name);
	unsigned int traits;

	if (command->words > 1 || !may_be_keyword(command) || strchr(command->word, ' '))
		return false;
	if (len)
		command->name[len] = ' ';
	memcpy(command->name + len + !!len, command->word, command->word_len + 1);
	traits = redis_traits(command->name);
	command->traits |= traits;
	if (traits)
		put(command, command->name + len);
	else
		command->name[len] = '\0';
	return traits;
}

/* An inline command can spell a keyword with escapes. */
static bool may_precede_password(const char *word)
{
	return strstr(word, "AUTH") || strstr(word, "PASS") || strstr(word, "SETUSER") ||
	       strchr(word, '\\');
}

/* An unknown command may be a misspelt or renamed AUTH, and so may an unknown subcommand. */
static void show_word(struct command *command)
{
	if (!is_revealing(command) || command->traits & REDIS_HOLDS_PASSWORD ||
	    (command->words && !command->traits)) {
		hide_rest(command);
		return;
	}
	put_argument(command);
	if (command->traits & REDIS_MAY_HOLD_PASSWORD &&
	    (may_precede_password(command->word) ||
	     (command->words == 1 && command->traits & REDIS_HAS_SUBCOMMANDS)))
		command->traits |= REDIS_HOLDS_PASSWORD;
}

static enum reply_mode reply_mode_of(const char *word)
{
	if (streq(word, "ON"))
		return REPLY_MODE_ON;
	if (streq(word, "OFF"))
		return REPLY_MODE_OFF;
	return streq(word, "SKIP") ? REPLY_MODE_SKIP : REPLY_MODE_UNCHANGED;
}

static void end_word(struct command *command)
{
	command->word[command->word_len] = '\0';
	if (command->traits & REDIS_SETS_REPLY_MODE)
		command->reply_mode = reply_mode_of(command->word);
	if (!extend_name(command))
		show_word(command);
	command->words++;
	command->word_len = 0;
	command->argument.len = 0;
	command->in_word = false;
}

static enum command_event read_array(struct command *command, struct piece *piece)
{
	for (;;) {
		bool is_first = !command->reader.values_due;
		struct resp_token token;

		switch (resp_read(&command->reader, piece, &token)) {
		case RESP_NEEDS_MORE:
			return COMMAND_NEEDS_MORE;
		case RESP_HEADER:
			if (!is_first && (token.type != '$' || token.count < 0))
				return COMMAND_BROKEN;
			break;
		case RESP_TEXT:
			add_text(command, token.text);
			break;
		case RESP_STRING_END:
			end_word(command);
			break;
		default:
			return COMMAND_BROKEN;
		}
		if (resp_is_between_messages(&command->reader))
			return COMMAND_WHOLE;
	}
}

/* Escapes other than that of the quote are shown as they were written. */
static void read_quoted(struct command *command, char c)
{
	bool is_escaped = command->after_backslash;

	command->after_backslash = c == '\\' && !(is_escaped && command->quote == '"');
	if (is_escaped && c != command->quote)
		add_text(command, (struct slice){ "\\", 1 });
	if (c == command->quote && !is_escaped)
		command->quote = '\0';
	else if (!command->after_backslash)
		add_text(command, (struct slice){ &c, 1 });
}

static enum command_event read_inline(struct command *command, struct piece *piece)
{
	if (!piece->data)
		return COMMAND_BROKEN;
	while (piece->len) {
		char c = *piece->data;

		piece_advance(piece, 1);
		if (command->quote && c != '\n') {
			read_quoted(command, c);
		} else if (c == ' ' || (c >= '\t' && c <= '\r')) {
			if (command->in_word)
				end_word(command);
			if (c == '\n')
				return COMMAND_WHOLE;
		} else {
			command->in_word = true;
			if (c == '"' || c == '\'')
				command->quote = c;
			else
				add_text(command, (struct slice){ &c, 1 });
		}
	}
	return COMMAND_NEEDS_MORE;
}

enum command_event command_read(struct command *command, struct piece *piece)
{
	if (!piece->len)
		return COMMAND_NEEDS_MORE;
	if (!command->is_inline && resp_is_between_messages(&command->reader))
		command->is_inline = !piece->data || *piece->data != '*';
	return (command->is_inline ? read_inline : read_array)(command, piece);
}

u64 command_skippable(const struct command *command)
{
	return is_revealing(command) || may_be_keyword(command) ? 0 :
								  resp_skippable(&command->reader);
}

void command_reset(struct command *command)
{
	buf_free(&command->argument);
	*command = (struct command){};
}

/* "GET /path" is a request of HTTP/0.9, or one whose line is malformed. */
static bool is_http(const struct command *command, struct slice line)
{
	return memmem(line.data, line.len, " HTTP/", 6) ||
	       (streq(command->name, "GET") && memmem(line.data, line.len, " /", 2));
}

bool command_begins(const struct piece *piece)
{
	struct command command = {};
	struct piece rest = *piece;
	enum command_event event;

	if (!piece->data || !piece->len || !redis_begins((const u8 *)piece->data, piece->len))
		return false;
	event = command_read(&command, &rest);
	if (event == COMMAND_BROKEN || !command.traits)
		return false;
	return !command.is_inline ||
	       (event == COMMAND_WHOLE &&
		!is_http(&command, (struct slice){ piece->data, piece->len - rest.len }));
}
