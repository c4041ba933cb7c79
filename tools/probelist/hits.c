// SPDX-License-Identifier: MIT
#include "hits.h"

#include <bpf/bpf.h>

#include "report/totals.h"
#include "trace/module.h"
#include "util/clock.h"

#include "probelist.skel.h"

static struct probelist_bpf *skeleton;
static struct listing *listing;
static struct source source;
static size_t counters; /* the probes that have one in the kernel */

static struct bpf_object_skeleton *open_skeleton(void)
{
	skeleton = probelist_bpf__open();
	return skeleton ? skeleton->skeleton : NULL;
}

/* Made beforehand, so that a program never has to allocate. */
static int add_counters(void)
{
	u64 *zeroes = calloc(libbpf_num_possible_cpus(), sizeof(u64));
	int err = zeroes ? 0 : -ENOMEM;

	for (; !err && source.skeleton && counters < listing->probes.len; counters++)
		err = bpf_map_update_elem(bpf_map__fd(skeleton->maps.hits), &(u32){ counters },
					  zeroes, BPF_ANY);
	free(zeroes);
	return err ? fail(-err, "cannot count so many probes: %s; choose fewer", strerror(-err)) :
		     0;
}

static int pick(struct module *module, struct binary *binary)
{
	size_t first = listing->probes.len;
	int err = listing_add(listing, binary, 0, true);

	if (listing->probes.len > first)
		module_get(
			module); /* the report names its probes, even if it is unloaded by then */
	for (size_t i = first; !err && i < listing->probes.len; i++) {
		size_t known = module->sites.len;

		vec_for_each(usdt, &listing->probes.items[i].sites)
			err = err   ?:
				      site_add(module, &source,
					       &(struct pick){ .program = "count_hit",
							       .usdt = *usdt,
							       .spec.tag = i });
		listing->probes.items[i].hits =
			module->sites.len > known ? value_uint(0) : value_unknown();
	}
	return err ?: add_counters();
}

static int read_counters(void)
{
	int cpus = libbpf_num_possible_cpus();
	u64 *counts = calloc(cpus, sizeof(u64));

	if (!counts)
		return fail_memory();
	totals.events = 0;
	for (u32 i = 0; i < counters; i++) {
		struct value *hits = &listing->probes.items[i].hits;

		if (bpf_map_lookup_elem(bpf_map__fd(skeleton->maps.hits), &i, counts))
			*hits = value_unknown();
		hits->number = 0;
		for (int cpu = 0; hits->kind == VALUE_UINT && cpu < cpus; cpu++)
			hits->number += counts[cpu];
		totals.events += hits->number;
	}
	free(counts);
	return 0;
}

/* Only until the first hit, which is all that the hint about a silent run needs to know of. */
static int tick(u64 horizon)
{
	static u64 read_at;

	if (totals.events || horizon - read_at < NS_PER_SEC)
		return 0;
	read_at = horizon;
	return read_counters();
}

static int report(const struct period *period __maybe_unused)
{
	return read_counters() ?: listing_print(listing);
}

static void stop(void)
{
	free(skeleton);
}

static struct source source = {
	.name = "probe hits",
	.open = open_skeleton,
	.loaded = add_counters,
	.pick = pick,
	.tick = tick,
	.report = report,
	.stop = stop,
	.never_sleeps = true,
};

struct source *hits_source(struct listing *counted)
{
	listing = counted;
	return &source;
}
