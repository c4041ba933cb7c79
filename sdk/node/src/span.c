// SPDX-License-Identifier: MIT-0
/* Begins and ends spans for JavaScript. */
#include "span.h"

#include <probekit/span.h>

#include "values.h"

/* Stored in an ArrayBuffer, which never moves, and is freed even if the span never ends. */
struct named_span {
	struct pk_span span;
	char name[];
};

/* beginSpan(name) */
static napi_value begin_span(napi_env env, napi_callback_info call)
{
	struct named_span *named;
	napi_value name, buffer;
	size_t length;

	get_arguments(env, call, &name, 1);
	if (napi_get_value_string_utf8(env, name, NULL, 0, &length) ||
	    napi_create_arraybuffer(env, sizeof(*named) + length + 1, (void **)&named, &buffer))
		return NULL;
	napi_get_value_string_utf8(env, name, named->name, length + 1, NULL);
	named->span = pk_span_begin(named->name, length);
	return buffer;
}

/* endSpan(buffer) */
static napi_value end_span(napi_env env, napi_callback_info call)
{
	struct named_span *named;
	napi_value buffer;
	size_t size;

	get_arguments(env, call, &buffer, 1);
	if (!napi_get_arraybuffer_info(env, buffer, (void **)&named, &size) &&
	    size > sizeof(*named))
		pk_span_end(&named->span);
	return NULL;
}

void export_spans(napi_env env, napi_value exports)
{
	export_function(env, exports, "beginSpan", begin_span);
	export_function(env, exports, "endSpan", end_span);
	napi_set_named_property(env, exports, "spanSemaphore",
				view_semaphore(env, pk_span_semaphore()));
}
