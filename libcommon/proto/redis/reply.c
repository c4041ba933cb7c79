// SPDX-License-Identifier: MIT
/* RESP2 has no type for pushed messages, so they are recognised by their shape. */
#include "proto/redis/reply.h"

static void keep_text(struct reply *reply, struct slice text)
{
	size_t len = min(text.len, sizeof(reply->text) - 1 - reply->text_len);

	if (text.data)
		memcpy(reply->text + reply->text_len, text.data, len);
	reply->text_len += len;
}

static void on_header(struct reply *reply, const struct resp_token *token)
{
	if (!reply->type) {
		if (!token->is_last)
			return;
		reply->type = token->type;
		reply->count = token->count;
		if (token->type == '+' || token->type == '-')
			keep_text(reply, token->text);
	} else if (reply->elements < 4 && ++reply->elements == 3) {
		reply->ends_with_integer = token->type == ':';
		reply->ends_with_zero = slice_is(token->text, "0");
	}
}

enum reply_event reply_read(struct reply *reply, struct piece *piece)
{
	for (;;) {
		struct resp_token token;
		enum resp_event event = resp_read(&reply->reader, piece, &token);

		if (event == RESP_NEEDS_MORE)
			return REPLY_NEEDS_MORE;
		if (event == RESP_BROKEN)
			return REPLY_BROKEN;
		if (event == RESP_HEADER)
			on_header(reply, &token);
		else if (event == RESP_TEXT && (reply->type == '!' || reply->elements == 1))
			keep_text(reply, token.text);
		if (resp_is_between_messages(&reply->reader))
			return REPLY_WHOLE;
	}
}

static bool is_list_of(const struct reply *reply, s64 count)
{
	return (reply->type == '*' || reply->type == '>') && reply->count == count;
}

bool reply_is_publication(const struct reply *reply)
{
	if (is_list_of(reply, 4))
		return streq(reply->text, "pmessage");
	return is_list_of(reply, 3) &&
	       (streq(reply->text, "message") || streq(reply->text, "smessage"));
}

bool reply_is_confirmation(const struct reply *reply)
{
	static const char *const kinds[] = { "subscribe",   "psubscribe",   "ssubscribe",
					     "unsubscribe", "punsubscribe", "sunsubscribe" };

	if (!is_list_of(reply, 3) || reply->elements != 3 || !reply->ends_with_integer)
		return false;
	array_for_each(kind, kinds) {
		if (streq(reply->text, *kind))
			return true;
	}
	return false;
}

/* It begins with the time in seconds and microseconds, and then the database in brackets. */
bool reply_is_monitor_line(const struct reply *reply)
{
	static const char digits[] = "0123456789";
	const char *point = reply->text + strspn(reply->text, digits);

	return reply->type == '+' && point > reply->text && *point == '.' &&
	       strspn(point + 1, digits) == 6 && starts_with(point + 7, " [");
}

/* An error begins with its code, in capitals. One from a script may have only text. */
static struct slice error_code(const char *text)
{
	size_t len = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");

	if (len < 2 || len > QUERY_STATUS_MAX || (text[len] && text[len] != ' '))
		return (struct slice){ "ERR", 3 };
	return (struct slice){ text, len };
}

void reply_describe(const struct reply *reply, struct query *query)
{
	query_set_status(query, reply_is_error(reply) ?
					error_code(reply->text) :
					(struct slice){ QUERY_OK, strlen(QUERY_OK) });
	query->has_rows = strchr("*~%$=_", reply->type) != NULL;
	if (reply->type == '$' || reply->type == '=')
		query->rows = reply->count >= 0;
	else if (query->has_rows && reply->count > 0)
		query->rows = reply->count;
}
