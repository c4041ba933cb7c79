/* SPDX-License-Identifier: MIT-0 */
/*
 * libprobekit: USDT providers that are defined at run time, as an interpreter needs them.
 *
 *	struct pk_provider *shop = pk_provider_new("shop", NULL);
 *	struct pk_probe *sold = pk_provider_add(shop, NULL, "sold", types, 2);
 *
 *	pk_provider_load(shop);
 *	if (*pk_probe_semaphore(sold))
 *		pk_probe_fire(sold, args);
 *
 * One thread at a time may add to a provider, load it or free it. Until it is freed, any thread may
 * test and fire its probes at any time. A forked child inherits them, and may free its copy.
 */
#ifndef PROBEKIT_PROVIDER_H
#define PROBEKIT_PROVIDER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PK_ARGS_MAX 12
#define PK_NAME_MAX 127	   /* bytes */
#define PK_PROBES_MAX 4096 /* in one provider */

/* Every argument is passed as a uint64_t. */
enum pk_type {
	PK_INT64,
	PK_UINT64,
	PK_DOUBLE, /* its bit pattern */
	PK_STRING, /* the address of a NUL-terminated string */
	PK_INT32,
};

struct pk_provider;
struct pk_probe;

/*
 * The names of providers and probes are letters, digits, _ and -. Those of modules and functions,
 * which only label them, may also hold any printable ASCII but a space and a colon.
 *
 * These two return NULL and set errno: EINVAL for a bad name or type, or too many arguments; EEXIST
 * for a duplicate probe; EBUSY once the provider is loaded; ENOSPC past PK_PROBES_MAX; or ENOMEM.
 * If NULL, @module defaults to the provider's name, and @function to the probe's.
 */
struct pk_provider *pk_provider_new(const char *name, const char *module);
struct pk_probe *pk_provider_add(struct pk_provider *provider, const char *function,
				 const char *name, const enum pk_type *types, size_t count);

/*
 * Makes the probes visible to tracers, and keeps one descriptor open. Returns 0 or a negative
 * errno; after a failure the probes can still be fired, and do nothing. Loading a loaded provider
 * has no effect.
 */
int pk_provider_load(struct pk_provider *provider);

/* Unloads the provider, and frees it with its probes and their semaphores. Accepts NULL. */
void pk_provider_free(struct pk_provider *provider);

/* Nonzero while a tracer is attached. Loading changes its address, so get it after. Never NULL. */
const volatile uint16_t *pk_probe_semaphore(const struct pk_probe *probe);

/* @args holds one value for each of the probe's types. */
void pk_probe_fire(const struct pk_probe *probe, const uint64_t *args);

#ifdef __cplusplus
}
#endif

#endif
