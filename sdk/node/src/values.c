// SPDX-License-Identifier: MIT-0
/* Moves values between JavaScript and C. */
#include "values.h"

#include <stdlib.h>

void get_arguments(napi_env env, napi_callback_info call, napi_value *args, size_t count)
{
	napi_get_cb_info(env, call, &count, args, NULL, NULL);
}

char *copy_text(napi_env env, napi_value value)
{
	size_t length;
	char *text;

	if (napi_get_value_string_utf8(env, value, NULL, 0, &length))
		return NULL;
	text = malloc(length + 1);
	if (text)
		napi_get_value_string_utf8(env, value, text, length + 1, NULL);
	return text;
}

napi_value view_semaphore(napi_env env, const volatile uint16_t *semaphore)
{
	napi_value buffer, view;

	if (napi_create_external_arraybuffer(env, (void *)semaphore, sizeof(*semaphore), NULL, NULL,
					     &buffer) ||
	    napi_create_typedarray(env, napi_uint16_array, 1, buffer, 0, &view))
		return NULL;
	return view;
}

void export_function(napi_env env, napi_value exports, const char *name, napi_callback function)
{
	napi_value value;

	if (!napi_create_function(env, name, NAPI_AUTO_LENGTH, function, NULL, &value))
		napi_set_named_property(env, exports, name, value);
}
