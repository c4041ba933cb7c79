// SPDX-License-Identifier: MIT
/* The user-space half of bpf/core/lifecycle.bpf.c and bpf/core/loader.bpf.c. */
#include "run/lifecycle.h"

#include "probe/symbols.h"
#include "process/selection.h"
#include "trace/features.h"
#include "trace/links.h"

#include "lifecycle.skel.h"
#include "loader.skel.h"

static void *open_tasks(void *context __maybe_unused)
{
	struct lifecycle_bpf *bpf = lifecycle_bpf__open();

	if (!bpf)
		return NULL;
	bpf->rodata->follows_forks = !(selection.no_children && selection_has_tree());
	bpf->rodata->watches_all = selection_has_traits() && !selection_has_tree();
	bpf_program__set_autoload(bpf->progs.on_rename, selection.names.len);
	bpf_program__set_autoload(bpf->progs.on_cgroup_move, selection.cgroups.len);
	return bpf;
}

static void *open_loader(void *context __maybe_unused)
{
	struct loader_bpf *bpf = loader_bpf__open();

	if (bpf)
		bpf_program__set_autoload(bpf->progs.named_file_starts, selection_needs_mapping());
	return bpf;
}

static int pick_at(struct producer *loader, struct binary *binary, const char *program, u64 address)
{
	const struct pick pick = { .program = program, .address = address, .label = program };

	return address ? site_add(loader, binary, &pick) : 0;
}

/* Without uprobe_multi this site would add 0.1 s a process to the exit, so the maps are polled. */
static int pick_debug_hook(struct producer *loader, struct binary *binary)
{
	struct wanted_function hook = { "_dl_debug_state" }; /* in glibc and musl alike */
	size_t before = binary->sites.len;
	int err;

	if (!starts_with(base_name(binary->path), "ld-") || !feature_present(FEATURE_UPROBE_MULTI))
		return 0;
	functions_find(binary, &hook, 1);
	err = pick_at(loader, binary, PER_PROCESS_PROGRAM, hook.address);
	binary->reports_libraries = binary->sites.len > before;
	return err;
}

static int pick_loader(void *loader, struct binary *binary)
{
	int err = pick_debug_hook(loader, binary);

	if (err || !binary->is_named || !selection_needs_mapping())
		return err;
	return pick_at(loader, binary, "named_file_starts", binary->header.e_entry) ?:
		       pick_at(loader, binary, "named_file_starts",
			       binary_dynamic(binary, DT_INIT));
}

int lifecycle_start(struct lifecycle *lifecycle, struct session *session)
{
	static const struct producer_type tasks = { "following processes", open_tasks };
	static const struct producer_type loader = { "following libraries", open_loader,
						     .pick = pick_loader };

	lifecycle->tasks = (struct producer){ &tasks, .is_internal = true };
	lifecycle->loader = (struct producer){ &loader, &lifecycle->loader, .is_internal = true,
					       .never_sleeps = true };
	producer_add(session, &lifecycle->tasks);
	producer_add(session, &lifecycle->loader);
	return producer_load(&lifecycle->tasks);
}
