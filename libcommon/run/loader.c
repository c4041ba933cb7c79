// SPDX-License-Identifier: MIT
#include "run/loader.h"

#include "probe/symbols.h"
#include "process/selection.h"
#include "trace/features.h"
#include "trace/links.h"

#include "loader.skel.h"

static struct loader_bpf *skeleton;

static struct bpf_object_skeleton *open_skeleton(void)
{
	skeleton = loader_bpf__open();
	if (!skeleton)
		return NULL;
	bpf_program__set_autoload(skeleton->progs.named_file_starts, selection_needs_mapping());
	return skeleton->skeleton;
}

static int pick_at(struct module *module, const char *program, u64 address)
{
	const struct pick pick = { .program = program, .address = address, .label = program };

	return address ? site_add(module, &loader_source, &pick) : 0;
}

/* With perf events the hook would add 0.1 s a process to the exit, so those kernels are polled. */
static int pick_hook(struct module *module, struct binary *binary)
{
	struct wanted_function hook = { "_dl_debug_state" }; /* glibc and musl agree */

	if (!starts_with(base_name(binary->path), "ld-") || !feature_present(FEATURE_UPROBE_MULTI))
		return 0;
	functions_find(binary, &hook, 1);
	return pick_at(module, PER_PROCESS_PROGRAM, hook.address);
}

static int pick(struct module *module, struct binary *binary)
{
	int err = pick_hook(module, binary);

	if (err || !module->is_named || !selection_needs_mapping())
		return err;
	return pick_at(module, "named_file_starts", binary->header.e_entry) ?:
		       pick_at(module, "named_file_starts", binary_dynamic(binary, DT_INIT));
}

static void stop(void)
{
	free(skeleton);
}

bool loader_is_hooked(const struct module *module)
{
	vec_for_each(site, &module->sites) {
		if ((*site)->source == &loader_source &&
		    streq((*site)->program, PER_PROCESS_PROGRAM))
			return true;
	}
	return false;
}

struct source loader_source = {
	.name = "following libraries",
	.open = open_skeleton,
	.pick = pick,
	.stop = stop,
	.never_sleeps = true,
	.is_internal = true,
};
