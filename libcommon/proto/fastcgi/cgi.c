// SPDX-License-Identifier: MIT
/* Either head may be split anywhere, and be of any size; only what will be shown is kept. */
#include "proto/fastcgi/cgi.h"

#include <ctype.h>

/* A little more than an exchange keeps, so that it marks the cut. */
#define VALUE_KEPT (HTTP_URL_MAX + 4)
#define LINE_KEPT (CGI_NAME_MAX + VALUE_KEPT)

static const char *const variable_names[CGI_VARIABLES] = { "REQUEST_METHOD", "REQUEST_URI",
							   "SCRIPT_NAME", "PATH_INFO",
							   "QUERY_STRING" };

static struct slice after(struct slice text, size_t len)
{
	return (struct slice){ text.data + len, text.len - len };
}

static void add_up_to(struct buf *buf, const char *data, size_t len, size_t limit)
{
	buf_add(buf, data, min(len, limit - buf->len));
}

/* What was missed may have held more of any header. */
static void mark_headers_cut(struct exchange *exchange, enum http_side side)
{
	for (size_t i = 0; i < exchange->header_count; i++)
		exchange->headers[i][side].cut = true;
}

static bool is_about_content(struct slice name)
{
	return slice_is(name, "CONTENT_TYPE") || slice_is(name, "CONTENT_LENGTH");
}

/* X-Id comes as HTTP_X_ID. Two headers have variables of their own, which nginx also repeats. */
static void keep_header(struct cgi_params *params, struct exchange *exchange,
			const strings_t *wanted)
{
	struct slice name = slice_of(&params->name);

	if (name.len > 5 && !memcmp(name.data, "HTTP_", 5) && !is_about_content(after(name, 5)))
		name = after(name, 5);
	else if (!is_about_content(name) || !params->value.len)
		return;
	for (size_t i = 0; i < params->name.len; i++) {
		if (params->name.data[i] == '_')
			params->name.data[i] = '-';
	}
	exchange_add_header(exchange, wanted, HTTP_REQUEST, name, slice_of(&params->value), ", ");
}

/* As in PHP, the last of a repeated variable counts. */
static void end_param(struct cgi_params *params, struct exchange *exchange, const strings_t *wanted)
{
	for (size_t i = 0; i < CGI_VARIABLES; i++) {
		if (!slice_is(slice_of(&params->name), variable_names[i]))
			continue;
		params->variables[i].len = 0;
		buf_add(&params->variables[i], params->value.data, params->value.len);
	}
	if (wanted->len)
		keep_header(params, exchange, wanted);
	params->name.len = params->value.len = 0;
	params->lengths_read = 0;
}

/* A length has one byte, or four if the first has its top bit set. */
static void read_length(struct cgi_params *params, u8 byte)
{
	u32 *length = &params->left[params->lengths_read];

	if (params->length_bytes_left) {
		*length = *length << 8 | byte;
		params->length_bytes_left--;
	} else {
		*length = byte & 0x7f;
		params->length_bytes_left = byte & 0x80 ? 3 : 0;
	}
	params->lengths_read += !params->length_bytes_left;
}

void cgi_params_read(struct cgi_params *params, struct slice text, struct exchange *exchange,
		     const strings_t *wanted)
{
	params->has_gap |= !text.data;
	while (text.len && !params->has_gap) {
		size_t len = 1;

		if (params->lengths_read < 2) {
			read_length(params, *text.data);
		} else if (params->left[0]) {
			len = min(text.len, params->left[0]);
			add_up_to(&params->name, text.data, len, CGI_NAME_MAX);
			params->left[0] -= len;
		} else {
			len = min(text.len, params->left[1]);
			add_up_to(&params->value, text.data, len, VALUE_KEPT);
			params->left[1] -= len;
		}
		text = after(text, len);
		if (params->lengths_read == 2 && !params->left[0] && !params->left[1])
			end_param(params, exchange, wanted);
	}
}

/* REQUEST_URI is not in the standard, which has only the URL's parts. */
static void join_url(struct buf variables[CGI_VARIABLES])
{
	struct buf *url = &variables[CGI_REQUEST_URI];

	for (size_t i = CGI_SCRIPT_NAME; i <= CGI_QUERY_STRING; i++) {
		if (i == CGI_QUERY_STRING && variables[i].len)
			buf_putc(url, '?');
		buf_add(url, variables[i].data, variables[i].len);
	}
}

void cgi_params_finish(struct cgi_params *params, struct exchange *exchange)
{
	if (params->has_gap)
		mark_headers_cut(exchange, HTTP_REQUEST);
	else if (!params->variables[CGI_REQUEST_URI].len)
		join_url(params->variables);
	exchange_set_request(exchange, slice_of(&params->variables[CGI_REQUEST_METHOD]),
			     slice_of(&params->variables[CGI_REQUEST_URI]));
	array_for_each(variable, params->variables)
		buf_free(variable);
	buf_free(&params->name);
	buf_free(&params->value);
}

static struct slice trim(struct slice text)
{
	while (text.len && isspace((u8)*text.data))
		text = after(text, 1);
	while (text.len && isspace((u8)text.data[text.len - 1]))
		text.len--;
	return text;
}

/* Returns 0 unless @value begins with three digits. */
static unsigned int parse_status(struct slice value)
{
	unsigned int status = 0;

	if (value.len < 3 || (value.len > 3 && value.data[3] != ' '))
		return 0;
	for (size_t i = 0; i < 3; i++) {
		if (value.data[i] < '0' || value.data[i] > '9')
			return 0;
		status = status * 10 + value.data[i] - '0';
	}
	return status;
}

static void end_line(struct cgi_head *head, struct exchange *exchange, const strings_t *wanted)
{
	struct slice line = trim(slice_of(&head->line)), name, value;
	const char *colon = line.len ? memchr(line.data, ':', line.len) : NULL;

	head->line.len = 0;
	if (!colon) {
		head->is_over = true;
		if (!line.len && !head->has_status)
			exchange->status = head->has_location ? 302 : 200;
		return;
	}
	name = (struct slice){ line.data, colon - line.data };
	value = trim(after(line, name.len + 1));
	head->has_location |= slice_is(name, "Location");
	if (slice_is(name, "Status") && !head->has_status) {
		head->has_status = true;
		exchange->status = parse_status(value);
	}
	exchange_add_header(exchange, wanted, HTTP_RESPONSE, name, value, ", ");
}

void cgi_head_read(struct cgi_head *head, struct slice text, struct exchange *exchange,
		   const strings_t *wanted)
{
	if (!text.data && !head->is_over) {
		mark_headers_cut(exchange, HTTP_RESPONSE);
		head->is_over = true;
	}
	while (text.len && !head->is_over) {
		const char *end = memchr(text.data, '\n', text.len);
		size_t len = end ? (size_t)(end - text.data) : text.len;

		add_up_to(&head->line, text.data, len, LINE_KEPT);
		if (end)
			end_line(head, exchange, wanted);
		text = after(text, len + !!end);
	}
	if (head->is_over)
		buf_free(&head->line);
}
