/* SPDX-License-Identifier: MIT-0 */
/* Moves values between JavaScript and C. */
#pragma once

#include <node_api.h>
#include <stdbool.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Fills @args with the first @count arguments of the call. Missing ones become undefined. */
void get_arguments(napi_env env, napi_callback_info call, napi_value *args, size_t count);

/* A copy in UTF-8, to be freed. NULL if @value is no string, or there is no memory. */
char *copy_text(napi_env env, napi_value value);

/* A Uint16Array whose one element is the semaphore itself, which must outlive every read. */
napi_value view_semaphore(napi_env env, const volatile uint16_t *semaphore);

void export_function(napi_env env, napi_value exports, const char *name, napi_callback function);
