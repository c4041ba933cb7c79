// SPDX-License-Identifier: MIT
/* Building an exchange from untrusted text, within its limits. */
#include "proto/http/exchange.h"

void exchange_set_request(struct exchange *exchange, struct slice method, struct slice url)
{
	if (method.len)
		memcpy(exchange->method, method.data, min(method.len, HTTP_METHOD_MAX));
	exchange->method_cut = method.len > HTTP_METHOD_MAX;
	exchange->url_cut = !slice_add_within(&exchange->url, url, HTTP_URL_MAX);
}

struct exchange *exchange_new(enum role role, struct slice method, struct slice url)
{
	struct exchange *exchange = calloc(1, sizeof(*exchange));

	if (!exchange)
		return NULL;
	exchange->operation = (struct operation){ &exchange_type, .overlaps = true };
	exchange->role = role;
	exchange_set_request(exchange, method, url);
	return exchange;
}

bool exchange_keep_channel(struct exchange *exchange, const struct channel *channel)
{
	struct channel *copy = channel_copy(channel);

	if (!copy)
		return false;
	exchange->channel = copy;
	exchange->owns_channel = true;
	return true;
}

void exchange_forget_response(struct exchange *exchange)
{
	exchange->status = 0;
	exchange->first_byte = 0;
	exchange->bytes[HTTP_RESPONSE] = 0;
	for (size_t i = 0; i < exchange->header_count; i++)
		exchange->headers[i][HTTP_RESPONSE].present = false;
}

static bool copy_texts(struct operation *operation)
{
	struct exchange *copy = (struct exchange *)operation;
	struct http_header(*shared)[2] = copy->headers;
	size_t count = copy->header_count;
	bool is_whole;

	copy->headers = count ? calloc(count, sizeof(*copy->headers)) : NULL;
	copy->header_count = copy->headers ? count : 0;
	is_whole = buf_unshare(&copy->url) && copy->header_count == count;
	is_whole &= buf_unshare(&copy->route);
	copy->owns_channel = false;
	is_whole &= !copy->channel || exchange_keep_channel(copy, copy->channel);
	for (size_t i = 0; i < copy->header_count; i++) {
		for (enum http_side side = HTTP_REQUEST; side <= HTTP_RESPONSE; side++) {
			copy->headers[i][side] = shared[i][side];
			is_whole &= buf_unshare(&copy->headers[i][side].value);
		}
	}
	return is_whole;
}

static void free_texts(struct operation *operation)
{
	struct exchange *exchange = (struct exchange *)operation;

	for (size_t i = 0; i < exchange->header_count; i++) {
		buf_free(&exchange->headers[i][HTTP_REQUEST].value);
		buf_free(&exchange->headers[i][HTTP_RESPONSE].value);
	}
	if (exchange->owns_channel)
		free((void *)exchange->channel);
	free(exchange->headers);
	buf_free(&exchange->url);
	buf_free(&exchange->route);
}

const struct operation_type exchange_type = { "http", sizeof(struct exchange), copy_texts,
					      free_texts, .is_explained = true };

static void add_value(struct http_header *header, struct slice value, const char *joint)
{
	struct slice between = { joint, header->value.len ? strlen(joint) : 0 };

	header->present = true;
	header->cut = header->cut || !slice_add_within(&header->value, between, HTTP_VALUE_MAX) ||
		      !slice_add_within(&header->value, value, HTTP_VALUE_MAX);
}

void exchange_add_header(struct exchange *exchange, const strings_t *wanted, enum http_side side,
			 struct slice name, struct slice value, const char *joint)
{
	for (size_t i = 0; i < wanted->len; i++) {
		if (!slice_is(name, wanted->items[i]))
			continue;
		if (!exchange->headers)
			exchange->headers = calloc(wanted->len, sizeof(*exchange->headers));
		if (!exchange->headers)
			return;
		exchange->header_count = wanted->len;
		add_value(&exchange->headers[i][side], value, joint);
	}
}

const struct http_header *exchange_header(const struct exchange *exchange, size_t index,
					  enum http_side side)
{
	if (index >= exchange->header_count || !exchange->headers[index][side].present)
		return NULL;
	return &exchange->headers[index][side];
}
