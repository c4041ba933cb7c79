// SPDX-License-Identifier: MIT-0
/* Run-time providers: writes their probes to a shared object in a memfd, and loads that. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "image.h"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10
#endif

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

struct pk_provider {
	char name[PK_NAME_MAX + 1];
	char module[PK_NAME_MAX + 1];
	struct pk_probe **probes;
	size_t count;
	bool is_loaded;
	void *library;
	int fd; /* some tracers can reach the file only through it */
	struct stat file;
};

static const uint16_t never_raised;

static bool is_name(const char *text)
{
	return text && *text && strlen(text) <= PK_NAME_MAX && !text[strspn(text, NAME_CHARACTERS)];
}

static bool is_label(const char *text)
{
	for (const char *at = text; *at; at++) {
		if (*at <= ' ' || *at > '~' || *at == ':')
			return false;
	}
	return *text && strlen(text) <= PK_NAME_MAX;
}

static void *refuse(int err)
{
	errno = err;
	return NULL;
}

struct pk_provider *pk_provider_new(const char *name, const char *module)
{
	struct pk_provider *provider;

	if (!is_name(name) || (module && !is_label(module)))
		return refuse(EINVAL);
	provider = calloc(1, sizeof(*provider));
	if (!provider)
		return NULL;
	snprintf(provider->name, sizeof(provider->name), "%s", name);
	snprintf(provider->module, sizeof(provider->module), "%s", module ? module : name);
	provider->fd = -1;
	return provider;
}

static int check_probe(const struct pk_provider *provider, const char *function, const char *name,
		       const enum pk_type *types, size_t count)
{
	if (!provider || !is_name(name) || (function && !is_label(function)) ||
	    count > PK_ARGS_MAX || (count && !types))
		return EINVAL;
	for (size_t i = 0; i < count; i++) {
		if ((unsigned int)types[i] > PK_INT32)
			return EINVAL;
	}
	for (size_t i = 0; i < provider->count; i++) {
		if (!strcmp(provider->probes[i]->name, name))
			return EEXIST;
	}
	if (provider->is_loaded)
		return EBUSY;
	return provider->count == PK_PROBES_MAX ? ENOSPC : 0;
}

struct pk_probe *pk_provider_add(struct pk_provider *provider, const char *function,
				 const char *name, const enum pk_type *types, size_t count)
{
	int err = check_probe(provider, function, name, types, count);
	struct pk_probe **probes, *probe;

	if (err)
		return refuse(err);
	probes = reallocarray(provider->probes, provider->count + 1, sizeof(struct pk_probe *));
	if (!probes)
		return NULL;
	provider->probes = probes;
	probe = calloc(1, sizeof(*probe));
	if (!probe)
		return NULL;
	snprintf(probe->name, sizeof(probe->name), "%s", name);
	snprintf(probe->function, sizeof(probe->function), "%s", function ? function : name);
	for (probe->count = 0; probe->count < count; probe->count++)
		probe->types[probe->count] = types[probe->count];
	probe->semaphore = &never_raised;
	probes[provider->count++] = probe;
	return probe;
}

static int create_file(struct pk_provider *provider)
{
	const unsigned int flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;

	/* Linux 6.3 and later may require MFD_EXEC; older kernels reject it. */
	provider->fd = memfd_create(provider->module, flags | MFD_EXEC);
	if (provider->fd < 0 && errno == EINVAL)
		provider->fd = memfd_create(provider->module, flags);
	return provider->fd < 0 || fstat(provider->fd, &provider->file) ? -errno : 0;
}

/*
 * The path has our PID, because a debugger would resolve /proc/self to its own process. The loader
 * identifies libraries by path. If the program closed an earlier provider's descriptor and its
 * number was reused, extra slashes make the path unique.
 */
static void *open_library(int fd)
{
	static const char slashes[] = "////////////////";
	char pid[16] = "", path[64];

	if (readlink("/proc/self", pid, sizeof(pid) - 1) < 0)
		return NULL;
	for (int count = 1; count < (int)sizeof(slashes); count++) {
		void *earlier;

		snprintf(path, sizeof(path), "/proc/%s/fd%.*s%d", pid, count, slashes, fd);
		earlier = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
		if (!earlier)
			return dlopen(path, RTLD_NOW | RTLD_LOCAL);
		dlclose(earlier);
	}
	return NULL;
}

static void publish(const struct pk_provider *provider, uintptr_t base,
		    const struct image_layout *layout)
{
	for (size_t i = 0; i < provider->count; i++) {
		struct pk_probe *probe = provider->probes[i];

		__atomic_store_n(&probe->stub, (stub_fn *)(base + layout->stubs + i * STUB_SIZE),
				 __ATOMIC_RELEASE);
		__atomic_store_n(&probe->semaphore,
				 (const uint16_t *)(base + layout->semaphores) + i,
				 __ATOMIC_RELEASE);
	}
}

static void unload(struct pk_provider *provider)
{
	struct stat now;

	if (provider->library)
		dlclose(provider->library);
	/* A daemon may have closed every descriptor, and the number may now be another file's. */
	if (provider->fd >= 0 && !fstat(provider->fd, &now) &&
	    now.st_dev == provider->file.st_dev && now.st_ino == provider->file.st_ino)
		close(provider->fd);
	provider->library = NULL;
	provider->fd = -1;
}

static int load(struct pk_provider *provider)
{
	struct image_layout layout;
	struct link_map *map;
	int err = create_file(provider);

	if (!err)
		err = image_write(provider->fd, provider->name, provider->probes, provider->count,
				  &layout);
	if (err)
		return err;
	/* In a daemon the descriptor may be 2, and a write to stderr would overwrite the code. */
	if (fcntl(provider->fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW))
		return -errno;
	provider->library = open_library(provider->fd);
	if (!provider->library || dlinfo(provider->library, RTLD_DI_LINKMAP, &map))
		return -ENOEXEC;
	publish(provider, map->l_addr, &layout);
	return 0;
}

int pk_provider_load(struct pk_provider *provider)
{
	int err;

	if (!provider)
		return -EINVAL;
	err = provider->is_loaded || !provider->count ? 0 : load(provider);
	if (err)
		unload(provider);
	provider->is_loaded = !err;
	return err;
}

void pk_provider_free(struct pk_provider *provider)
{
	if (!provider)
		return;
	unload(provider);
	for (size_t i = 0; i < provider->count; i++)
		free(provider->probes[i]);
	free(provider->probes);
	free(provider);
}

const volatile uint16_t *pk_probe_semaphore(const struct pk_probe *probe)
{
	return probe ? __atomic_load_n(&probe->semaphore, __ATOMIC_ACQUIRE) : &never_raised;
}

void pk_probe_fire(const struct pk_probe *probe, const uint64_t *args)
{
	stub_fn *stub = probe ? __atomic_load_n(&probe->stub, __ATOMIC_ACQUIRE) : NULL;

	if (stub)
		stub(args);
}
