/* SPDX-License-Identifier: MIT-0 */
/*
 * The addon is private to the package. Its JavaScript checks and converts the arguments, so no
 * function here runs any of the application's code. One that fails returns NULL, which is
 * undefined.
 */
#ifndef ADDON_H
#define ADDON_H

#include <node_api.h>
#include <stdbool.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Those that the caller left out are undefined. */
void get_arguments(napi_env env, napi_callback_info call, napi_value *args, size_t count);

/* A copy in UTF-8, to be freed. NULL if @value is no string, or there is no memory. */
char *copy_text(napi_env env, napi_value value);

/* A Uint16Array whose one element is the semaphore itself, which must outlive every read. */
napi_value view_semaphore(napi_env env, const volatile uint16_t *semaphore);

void export_function(napi_env env, napi_value exports, const char *name, napi_callback function);

void export_providers(napi_env env, napi_value exports);
void export_spans(napi_env env, napi_value exports);
void export_node_probes(napi_env env, napi_value exports);

#endif
