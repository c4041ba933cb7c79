// SPDX-License-Identifier: MIT-0
/* Providers that are defined at run time. A probe's handle is good until its provider is closed. */
#include "provider.h"

#include <errno.h>
#include <probekit/provider.h>
#include <stdlib.h>
#include <string.h>

#include "values.h"

static napi_value throw_errno(napi_env env, int err)
{
	napi_throw_error(env, NULL, strerror(err));
	return NULL;
}

static void *unwrap(napi_env env, napi_value handle)
{
	void *pointer = NULL;

	napi_unwrap(env, handle, &pointer);
	return pointer;
}

static napi_value wrap(napi_env env, void *pointer, napi_finalize finalize)
{
	napi_value handle;

	if (!pointer)
		return throw_errno(env, errno);
	if (napi_create_object(env, &handle) ||
	    napi_wrap(env, handle, pointer, finalize, NULL, NULL))
		return NULL;
	return handle;
}

/* Frees a provider that was never closed, as when a worker thread exits. */
static void finalize_provider(napi_env env, void *provider, void *hint)
{
	(void)env;
	(void)hint;
	pk_provider_free(provider);
}

/* newProvider(name) */
static napi_value new_provider(napi_env env, napi_callback_info call)
{
	napi_value arg, handle;
	char *name;

	get_arguments(env, call, &arg, 1);
	name = copy_text(env, arg);
	handle = wrap(env, pk_provider_new(name, NULL), finalize_provider);
	free(name);
	return handle;
}

/* addProbe(provider, name, types), with the values of enum pk_type in a Uint32Array */
static napi_value add_probe(napi_env env, napi_callback_info call)
{
	napi_value args[3], handle;
	size_t count;
	void *types;
	char *name;

	get_arguments(env, call, args, ARRAY_SIZE(args));
	if (napi_get_typedarray_info(env, args[2], NULL, &count, &types, NULL, NULL))
		return throw_errno(env, EINVAL);
	name = copy_text(env, args[1]);
	handle = wrap(env, pk_provider_add(unwrap(env, args[0]), NULL, name, types, count), NULL);
	free(name);
	return handle;
}

/* loadProvider(provider) */
static napi_value load_provider(napi_env env, napi_callback_info call)
{
	napi_value arg;
	int err;

	get_arguments(env, call, &arg, 1);
	err = pk_provider_load(unwrap(env, arg));
	return err ? throw_errno(env, -err) : NULL;
}

/* closeProvider(provider) */
static napi_value close_provider(napi_env env, napi_callback_info call)
{
	napi_value arg;
	void *provider;

	get_arguments(env, call, &arg, 1);
	if (!napi_remove_wrap(env, arg, &provider))
		pk_provider_free(provider);
	return NULL;
}

/* probeSemaphore(probe) */
static napi_value probe_semaphore(napi_env env, napi_callback_info call)
{
	napi_value arg;

	get_arguments(env, call, &arg, 1);
	return view_semaphore(env, pk_probe_semaphore(unwrap(env, arg)));
}

/* Converts a BigInt, number or string to an argument. The caller frees a string's copy, *@text. */
static uint64_t word_of(napi_env env, napi_value value, char **text)
{
	uint64_t word;
	bool is_exact;
	double number;

	if (!napi_get_value_bigint_uint64(env, value, &word, &is_exact))
		return word;
	if (!napi_get_value_double(env, value, &number)) {
		memcpy(&word, &number, sizeof(word));
		return word;
	}
	*text = copy_text(env, value);
	return (uintptr_t)*text;
}

/* fireProbe(probe, ...values) */
static napi_value fire_probe(napi_env env, napi_callback_info call)
{
	napi_value args[1 + PK_ARGS_MAX];
	char *texts[PK_ARGS_MAX] = { NULL };
	uint64_t words[PK_ARGS_MAX] = { 0 };
	size_t count = ARRAY_SIZE(args);

	if (napi_get_cb_info(env, call, &count, args, NULL, NULL) || count > ARRAY_SIZE(args))
		return NULL;
	for (size_t i = 1; i < count; i++)
		words[i - 1] = word_of(env, args[i], &texts[i - 1]);
	pk_probe_fire(unwrap(env, args[0]), words);
	for (size_t i = 0; i < PK_ARGS_MAX; i++)
		free(texts[i]);
	return NULL;
}

void export_providers(napi_env env, napi_value exports)
{
	export_function(env, exports, "newProvider", new_provider);
	export_function(env, exports, "addProbe", add_probe);
	export_function(env, exports, "loadProvider", load_provider);
	export_function(env, exports, "closeProvider", close_provider);
	export_function(env, exports, "probeSemaphore", probe_semaphore);
	export_function(env, exports, "fireProbe", fire_probe);
}
