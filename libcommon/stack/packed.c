// SPDX-License-Identifier: MIT
/* Copies each part of a packed sample back to its place. The BPF program has bounded the sizes. */
#include "stack/packed.h"

#include "util/base.h"

static const char *take(void *to, const char *from, size_t size)
{
	memcpy(to, from, size);
	return from + size;
}

const struct sample *sample_of(const struct record *record)
{
	static union {
		struct sample sample;
		char room[sizeof(struct sample) + SAMPLE_BYTES_MAX];
	} unpacked;
	struct sample *sample = &unpacked.sample;
	const char *from = (const char *)record;

	if (!(record->kind & SAMPLE_PACKED))
		return (const struct sample *)record;
	from = take(sample, from, SAMPLE_HEAD_SIZE);
	from = take(sample->stack, from, sample_stack_size(sample));
	from = take(sample->links, from, sample_links_size(sample));
	take(sample->script, from, sample_script_size(sample));
	return sample;
}
