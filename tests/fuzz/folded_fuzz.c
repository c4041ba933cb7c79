// SPDX-License-Identifier: MIT
/* The input is a folded file, which is read as a baseline. */
#include "fuzz.h"
#include "profile/baseline.h"
#include "profile/summary.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FILE *file = fmemopen((void *)data, size, "r");
	struct baseline baseline = {};
	struct buf name = {};
	u64 weight = 0;
	int err;

	assert(file);
	err = baseline_read(&baseline, file, "input");
	map_for_each(struct node, node, &baseline.profile.nodes) {
		assert(node->weight && node->weight <= node_parent(node)->weight);
		weight += node->self;
		summary_put_name(&name, node->frame, 40);
	}
	assert(weight == baseline.profile.root.weight && (weight || err));
	baseline_free(&baseline);
	buf_free(&name);
	fclose(file);
	return 0;
}
