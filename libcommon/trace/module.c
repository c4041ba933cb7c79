// SPDX-License-Identifier: MIT
#include "trace/module.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/selection.h"
#include "trace/features.h"
#include "trace/links.h"
#include "trace/session.h"
#include "util/clock.h"

static struct map modules; /* by struct file_id */
static struct map sites;   /* by id */
static size_t user_sites;

static int locate_usdt(const struct usdt *usdt, struct site *site)
{
	enum nop_kind nop = usdt_nop(usdt);

	site->address = usdt->address;
	if (nop == NOP_NONE)
		return fail(EINVAL, "there is no nop at its address");
	if (nop == NOP_THEN_LONG && feature_present(FEATURE_LONG_NOP))
		site->address++;
	if (usdt->semaphore &&
	    (usdt->semaphore % 2 ||
	     !binary_offset(usdt->binary, usdt->semaphore, PF_W, &site->semaphore_offset) ||
	     site->semaphore_offset > ~0U))
		return fail(EINVAL, "its semaphore is not in the file's writable data");
	return 0;
}

static int locate(const struct binary *binary, const struct pick *pick, struct site *site)
{
	if (!binary_is_native(binary))
		return fail(ENOEXEC, "it is not a 64-bit program for this machine");
	if (pick->usdt && locate_usdt(pick->usdt, site))
		return -EINVAL;
	if (!binary_offset(binary, site->address, PF_X, &site->offset))
		return fail(EINVAL, "its address is not in the file's code");
	return 0;
}

static void rebase(struct operand *operand, s64 distance)
{
	if (operand->kind == OPERAND_MEMORY && operand->base == REGISTER_IP)
		operand->offset -= distance;
}

static int publish(const struct site *site, const struct pick *pick)
{
	struct site_spec spec = pick->spec;
	s64 moved = pick->usdt ? (s64)(site->address - pick->usdt->address) : 0;

	spec.is_present = true;
	spec.in_named_file = site->module->is_named;
	spec.constants_at -= moved;
	array_for_each(fetch, spec.fetches) {
		rebase(&fetch->operand, moved);
		rebase(&fetch->length, moved);
	}
	return session_state() ? session_add_site(site->id, &spec) : 0;
}

static void site_free(struct site *site)
{
	if (session_state())
		session_remove_site(site->id);
	free(site->label);
	map_remove(&sites, site);
}

static char *make_label(const struct pick *pick)
{
	char *label;

	if (!pick->usdt)
		return strdup(pick->label);
	return asprintf(&label, "%s:%s", pick->usdt->provider, pick->usdt->name) < 0 ? NULL : label;
}

static bool is_shadowed(const struct site *site)
{
	u64 page_size = getpagesize(), page = site->semaphore_offset & -page_size;

	vec_for_each(segment, &site->module->binary->segments) {
		u64 end = segment->p_offset + segment->p_filesz;

		if ((segment->p_flags & PF_W) && end > page && end <= site->semaphore_offset)
			return true;
	}
	return false;
}

int site_add(struct module *module, struct source *source, const struct pick *pick)
{
	static u32 last_id;
	u32 id = ++last_id;
	struct site *site = map_add(&sites, &id, sizeof(id), sizeof(*site));
	int err;

	if (!site)
		return fail_memory();
	*site = (struct site){
		.id = id,
		.source = source,
		.module = module,
		.usdt = pick->usdt,
		.label = make_label(pick),
		.program = pick->program,
		.address = pick->address,
		.is_shared_return = pick->spec.is_shared_return,
		.role = pick->spec.role,
		.tag = pick->spec.tag,
		.data = pick->data,
	};
	if (site->label && locate(module->binary, pick, site)) {
		if (!source->is_internal)
			log_warn("%s in %s is left out: %s", site->label, module->binary->path,
				 log_reason());
		site_free(site);
		return 0;
	}
	err = site->label ? publish(site, pick) ?: vec_push(&module->sites, site) : fail_memory();
	if (err) {
		site_free(site);
		return err;
	}
	if (is_shadowed(site))
		module->shadowed = site;
	module->user_sites += !source->is_internal;
	user_sites += !source->is_internal;
	return 0;
}

const struct site *site_by_id(u32 id)
{
	return map_find(&sites, &id, sizeof(id));
}

size_t sites_picked(void)
{
	return user_sites;
}

static void module_free(struct module *module)
{
	links_close(&module->links, true);
	vec_for_each(site, &module->sites)
		site_free(*site);
	vec_free(&module->sites);
	binary_free(module->binary);
	map_remove(&modules, module);
}

static int let_sources_pick(struct module *module)
{
	struct stat status;
	int err;

	if (!fstat(module->binary->fd, &status))
		module->modified = status.st_mtim;
	err = usdt_load(module->binary);
	sources_for_each(source) {
		if (!err && source->pick)
			err = source->pick(module, module->binary);
	}
	binary_forget(module->binary);
	if (module->shadowed)
		log_warn(
			"the layout of %s lets its probes be armed only after a process has loaded it, so first hits may be missed; link it with -z separate-loadable-segments",
			module->binary->path);
	return err;
}

/* Takes over @binary, which may be NULL. */
static int module_create(const struct file_id *id, struct binary *binary, struct module **result)
{
	struct module *module = map_add(&modules, id, sizeof(*id), sizeof(*module));
	int err;

	if (!module) {
		binary_free(binary);
		return fail_memory();
	}
	*module = (struct module){
		.id = *id, .binary = binary, .is_named = selection_names_file(id), .users = 1
	};
	err = binary ? let_sources_pick(module) : 0;
	if (err)
		module_free(module);
	else
		*result = module;
	return err;
}

static bool find(const struct file_id *id, struct module **result)
{
	*result = map_find(&modules, id, sizeof(*id));
	if (*result)
		module_get(*result);
	return *result;
}

int module_of_mapping(const struct mapping *mapping, struct module **result)
{
	struct binary *binary = NULL;
	int err;

	if (find(&mapping->file, result))
		return 0;
	err = mapping_open(mapping, &binary);
	if (err && err != -ENOEXEC)
		return err;
	return module_create(&mapping->file, binary, result);
}

int module_of_binary(struct binary *binary, struct module **result)
{
	struct file_id id;
	int err = file_id_of(binary->fd, &id);

	if (err || find(&id, result)) {
		binary_free(binary);
		return err;
	}
	return module_create(&id, binary, result);
}

void module_get(struct module *module)
{
	module->users++;
}

void module_put(struct module *module)
{
	if (!--module->users)
		module->unused_since = clock_now();
}

bool module_is_ready(const struct module *module, const struct mapping *code)
{
	const struct site *site = module->shadowed;
	u64 bias = code->start - code->offset + site->offset - site->address;

	return maps_find_writable(code->pid, &code->file, site->semaphore_offset) ==
	       bias + site->usdt->semaphore;
}

bool module_is_deleted(const struct module *module)
{
	struct stat status;

	return !module->binary || fstat(module->binary->fd, &status) || !status.st_nlink;
}

bool module_check_file(struct module *module)
{
	struct stat status;

	if (!module->sites.len || module->is_overwritten || fstat(module->binary->fd, &status))
		return false;
	if (module->is_named && !status.st_nlink)
		log_warn_once(
			"%s was deleted or replaced, and -b still means the old file; start again for the new one",
			module->binary->path);
	module->is_overwritten = status.st_mtim.tv_sec != module->modified.tv_sec ||
				 status.st_mtim.tv_nsec != module->modified.tv_nsec;
	return module->is_overwritten;
}

void modules_collect(u64 horizon)
{
	map_for_each(struct module, module, &modules) {
		/* A file that is armed for all stays so, for the next process that maps it. */
		if (!module->users && module->unused_since < horizon &&
		    (!module->links.len || module_is_deleted(module)))
			module_free(module);
	}
}

void modules_free(void)
{
	map_for_each(struct module, module, &modules)
		module_free(module);
	map_free(&modules);
	map_free(&sites);
}

struct module *module_first(void)
{
	return map_oldest(&modules);
}

struct module *module_next(const struct module *module)
{
	return map_newer(module);
}
