// SPDX-License-Identifier: MIT
#include "run/lifecycle.h"

#include "process/selection.h"

#include "lifecycle.skel.h"

static struct lifecycle_bpf *skeleton;

static struct bpf_object_skeleton *open_skeleton(void)
{
	skeleton = lifecycle_bpf__open();
	if (!skeleton)
		return NULL;
	skeleton->rodata->follows_forks = !(selection.no_children && selection_has_tree());
	skeleton->rodata->watches_all = selection_has_traits() && !selection_has_tree();
	bpf_program__set_autoload(skeleton->progs.on_rename, selection.names.len);
	bpf_program__set_autoload(skeleton->progs.on_cgroup_move, selection.cgroups.len);
	return skeleton->skeleton;
}

static void stop(void)
{
	free(skeleton);
}

struct source lifecycle_source = {
	.name = "following processes",
	.open = open_skeleton,
	.stop = stop,
	.is_internal = true,
};
