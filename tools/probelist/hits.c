// SPDX-License-Identifier: MIT
/* The user-space half of bpf/probelist.bpf.c. */
#include "hits.h"

#include <bpf/bpf.h>

#include "report/totals.h"
#include "trace/files.h"
#include "util/clock.h"

#include "probelist.skel.h"

struct hit_counts {
	struct producer producer;
	struct listing *listing;
	struct probelist_bpf *bpf;
	u64 read_at;
};

static void *open_program(void *context)
{
	struct hit_counts *counts = context;

	return counts->bpf = probelist_bpf__open();
}

static int pick_sites(void *context, struct binary *binary)
{
	struct hit_counts *counts = context;
	struct listing *listing = counts->listing;
	size_t first = listing->probes.len;
	int err = listing_add(listing, binary, 0, true);

	/* The report names its probes, even if it has been unloaded by then. */
	if (listing->probes.len > first)
		file_get(binary);
	for (size_t i = first; !err && i < listing->probes.len; i++) {
		struct pick pick = { .program = "count_hit", .spec.tag = i };
		struct probe *probe = &listing->probes.items[i];
		size_t known = binary->sites.len;

		vec_for_each(usdt, &probe->sites) {
			pick.usdt = *usdt;
			err = err ?: site_add(&counts->producer, binary, &pick);
		}
		probe->hits = binary->sites.len > known ? value_uint(0) : value_unknown();
	}
	return err;
}

static int read_counters(const struct hit_counts *counts)
{
	int cpus = libbpf_num_possible_cpus();
	u64 *by_cpu = calloc(cpus, sizeof(u64));

	if (!by_cpu)
		return fail_memory();
	totals.events = 0;
	for (u32 i = 0; producer_is_loaded(&counts->producer) && i < counts->listing->probes.len;
	     i++) {
		struct value *hits = &counts->listing->probes.items[i].hits;

		if (bpf_map_lookup_elem(bpf_map__fd(counts->bpf->maps.hits), &i, by_cpu))
			*hits = value_unknown();
		hits->number = 0;
		for (int cpu = 0; hits->kind == VALUE_UINT && cpu < cpus; cpu++)
			hits->number += by_cpu[cpu];
		totals.events += hits->number;
	}
	free(by_cpu);
	return 0;
}

/* The hint about a silent run needs to know of the first hit, so poll until there is one. */
static int tick(void *context, u64 horizon)
{
	struct hit_counts *counts = context;

	if (totals.events || horizon - counts->read_at < NS_PER_SEC)
		return 0;
	counts->read_at = horizon;
	return read_counters(counts);
}

static int report(void *context, const struct period *period __maybe_unused)
{
	const struct hit_counts *counts = context;

	return read_counters(counts) ?: listing_print(counts->listing);
}

void hit_counts_add(struct session *session, struct listing *listing)
{
	static const struct producer_type program = { "probe hits", open_program,
						      .pick = pick_sites };
	static const struct consumer_type type = { .tick = tick, .report = report };
	struct hit_counts *counts = consumer_new(session, &type, sizeof(*counts));

	if (!counts)
		return;
	*counts = (struct hit_counts){ { &program, counts, .never_sleeps = true }, listing };
	producer_add(session, &counts->producer);
}
