/* SPDX-License-Identifier: MIT-0 */
/* Writes a provider as a shared object, with a stub function, note and semaphore per probe. */
#pragma once

#include <probekit/provider.h>

#pragma GCC visibility push(hidden)

#define STUB_SIZE 16

typedef void stub_fn(const uint64_t *args);

struct pk_probe {
	char name[PK_NAME_MAX + 1];
	char function[PK_NAME_MAX + 1];
	enum pk_type types[PK_ARGS_MAX];
	size_t count;
	/* Loading changes these while other threads may read them. */
	const volatile uint16_t *semaphore;
	stub_fn *stub;
};

/* The offsets of the arrays of stubs and of semaphores from the load address. */
struct image_layout {
	uint64_t stubs;
	uint64_t semaphores;
};

/* Writes the shared object to the empty file @fd. Returns 0 or a negative errno. */
int image_write(int fd, const char *provider, struct pk_probe *const *probes, size_t count,
		struct image_layout *layout);

#pragma GCC visibility pop
