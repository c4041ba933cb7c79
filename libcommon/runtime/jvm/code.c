// SPDX-License-Identifier: MIT
/*
 * Finds the blob at an address, and for a compiled method (an nmethod), the methods that run there.
 *
 * An nmethod has a table of PcDesc entries, sorted by address. Each leads to a chain of *scopes*: a
 * method and a bytecode index, from the innermost inlined method to the one that was compiled.
 * Every call has an entry. Other instructions are given the next one, as HotSpot's own sampler
 * does.
 */
#include "runtime/jvm/code.h"

#include "runtime/jvm/method.h"

#define SITES_CACHED 4096
#define SEGMENT_IS_FREE 0xff
#define SEGMENT_HOPS_MAX 1024
#define BLOB_NAME_SIZE 64
#define FRAME_WORDS_MAX (1 << 16)
#define ENTRIES_SKIPPED_MAX 16

/* An nmethod's tables. */
struct debug_info {
	u64 entries, entries_end, scopes, metadata;
};

/* A heap's segment map has a byte for each segment: how far to go back towards its blob's first. */
static u64 find_blob(struct jvm *jvm, u64 address)
{
	const struct jvm_heap *heap = jvm_heap_of(jvm, address);
	u64 segment, block;

	if (!heap)
		return 0;
	segment = (address - heap->start) >> heap->segment_shift;
	for (int hops = 0;; hops++) {
		u8 back;

		if (hops == SEGMENT_HOPS_MAX ||
		    !jvm_read(jvm, heap->segment_map + segment, &back, sizeof(back)) ||
		    back == SEGMENT_IS_FREE || back > segment)
			return 0;
		if (!back)
			break;
		segment -= back;
	}
	block = heap->start + (segment << heap->segment_shift);
	return jvm_get(jvm, block, jvm->layout.block_used) ? block + jvm->layout.block.offset : 0;
}

/* For a field that older releases keep as an address, and newer ones as an offset from @base. */
static u64 get_address(struct jvm *jvm, u64 blob, struct jvm_field field, u64 base)
{
	return jvm_get(jvm, blob, field) + (field.size == sizeof(u64) ? 0 : base);
}

static struct debug_info find_debug_info(struct jvm *jvm, u64 blob)
{
	const struct jvm_layout *layout = &jvm->layout;
	bool is_apart = layout->immutable_data.size;
	u64 base = is_apart ? jvm_get(jvm, blob, layout->immutable_data) : blob;
	struct debug_info info = {
		.entries = base + jvm_get(jvm, blob, layout->pc_table),
		.scopes = get_address(jvm, blob, layout->scopes, base),
		.metadata = jvm_get(jvm, blob, layout->metadata),
	};

	info.entries_end = is_apart ? info.scopes : base + jvm_get(jvm, blob, layout->pc_table_end);
	if (layout->mutable_data.size)
		info.metadata += jvm_get(jvm, blob, layout->mutable_data);
	else
		info.metadata += blob + (is_apart ? jvm_get(jvm, blob, layout->blob_data) : 0);
	return info;
}

/* The offset of the scope of the first entry at or after @offset, or 0. */
static u32 find_scope(struct jvm *jvm, const struct debug_info *info, s64 offset)
{
	const struct jvm_layout *layout = &jvm->layout;
	u64 size = layout->pc_entry.offset, count = (u32)(info->entries_end - info->entries) / size;
	u64 low = 0, high = count;
	u32 scope = 0;

	while (low < high) {
		u64 middle = (low + high) / 2;

		if ((s32)jvm_get(jvm, info->entries + middle * size, layout->pc_offset) < offset)
			low = middle + 1;
		else
			high = middle;
	}
	for (u64 i = low; !scope && i < min(count, low + ENTRIES_SKIPPED_MAX); i++)
		scope = jvm_get(jvm, info->entries + i * size, layout->pc_scope);
	return scope;
}

/* Returns how many frames there are, or 0 if they cannot all be read. */
static size_t read_scopes(struct jvm *jvm, const struct jvm_site *site, u64 address,
			  const struct frame **frames)
{
	struct debug_info info = find_debug_info(jvm, site->blob);
	bool is_in_body = address >= site->frame_complete && address <= site->stubs;
	u32 scope = is_in_body ? find_scope(jvm, &info, (s64)(address - site->start)) : 0;
	size_t count = 0;

	if (!scope) {
		*frames = jvm_method_at(jvm, jvm_get(jvm, site->blob, jvm->layout.compiled_method),
					address < site->frame_complete ? 0 : JVM_NO_BYTECODE);
		return *frames != NULL;
	}
	while (scope && count < JVM_INLINED_MAX) {
		u64 at = info.scopes + scope, slot;
		u32 index;

		/* The method's number counts from 1, and the bytecode's from -1, the method's
		 * entry. */
		scope = jvm_next_number(jvm, &at);
		slot = info.metadata + (jvm_next_number(jvm, &at) - 1) * sizeof(u64);
		index = jvm_next_number(jvm, &at);
		frames[count] =
			jvm_method_at(jvm, jvm_number(jvm, slot, sizeof(u64)), index - !!index);
		if (!frames[count++])
			return 0;
	}
	return scope ? 0 : count;
}

static size_t describe_compiled(struct jvm *jvm, struct jvm_site *site, u64 address,
				const struct frame **frames)
{
	const struct jvm_layout *layout = &jvm->layout;
	u64 blob = site->blob;

	site->stubs = blob + jvm_get(jvm, blob, layout->stubs);
	site->original_pc_offset = jvm_get(jvm, blob, layout->original_pc);
	site->is_deoptimized =
		address == get_address(jvm, blob, layout->deopt_handler, blob) ||
		address == get_address(jvm, blob, layout->deopt_handle_handler, blob);
	return read_scopes(jvm, site, address, frames);
}

static enum jvm_code classify(const char *name)
{
	if (streq(name, "nmethod") || streq(name, "native nmethod"))
		return JVM_COMPILED;
	if (streq(name, "Interpreter"))
		return JVM_INTERPRETER;
	if (streq(name, "I2C/C2I adapters"))
		return JVM_ADAPTER;
	if (streq(name, "flush_icache_stub"))
		return JVM_CACHE_FLUSH;
	if (streq(name, "SafepointBlob"))
		return JVM_SAFEPOINT_STUB;
	return starts_with(name, "StubRoutines") ? JVM_ROUTINE : JVM_STUB;
}

/* What changes if other code takes the blob's place. */
static u64 identify(struct jvm *jvm, const struct jvm_site *site)
{
	u64 name = jvm_get(jvm, site->blob, jvm->layout.blob_name);

	return site->code == JVM_COMPILED ?
		       name ^ jvm_get(jvm, site->blob, jvm->layout.compile_id) :
		       name;
}

static bool describe(struct jvm *jvm, struct jvm_site *site, u64 address,
		     const struct frame **frames)
{
	const struct jvm_layout *layout = &jvm->layout;
	u64 blob = find_blob(jvm, address), words, complete;
	char name[BLOB_NAME_SIZE] = "";

	if (!blob || !jvm_read(jvm, jvm_get(jvm, blob, layout->blob_name), name, sizeof(name) - 1))
		return false;
	words = jvm_get(jvm, blob, layout->blob_frame_words);
	complete = jvm_get(jvm, blob, layout->blob_frame_complete);
	*site = (struct jvm_site){
		.code = classify(name),
		.blob = blob,
		.start = get_address(jvm, blob, layout->code, blob),
		.end = blob + jvm_get(jvm, blob, layout->blob_size),
		.frame_size = words < FRAME_WORDS_MAX ? words * sizeof(u64) : 0,
	};
	if (!*name || address < site->start || address > site->end)
		return false;
	if ((u16)complete != (u16)-1)
		site->frame_complete = site->start + complete;
	if (address == jvm_get(jvm, 0, layout->call_stub_return))
		site->code = JVM_CALL_STUB;
	site->identity = identify(jvm, site);
	if (site->code == JVM_COMPILED)
		site->count = describe_compiled(jvm, site, address, frames);
	else if (site->code != JVM_INTERPRETER)
		frames[site->count++] = frame_get(jvm->frames, FRAME_JIT,
						  site->code == JVM_CALL_STUB ? "call_stub" : name);
	return site->count || site->code == JVM_INTERPRETER;
}

const struct jvm_site *jvm_site_at(struct jvm *jvm, u64 address)
{
	struct jvm_site *cached = map_find(&jvm->sites, &address, sizeof(address)), site;
	const struct frame *frames[JVM_INLINED_MAX];

	if (cached && (identify(jvm, cached) == cached->identity || jvm->is_gone)) {
		map_touch(&jvm->sites, cached);
		return cached;
	}
	if (cached || jvm->sites.len == SITES_CACHED)
		map_remove(&jvm->sites, cached ?: map_oldest(&jvm->sites));
	if (!describe(jvm, &site, address, frames))
		return NULL;
	cached = map_add(&jvm->sites, &address, sizeof(address),
			 sizeof(site) + site.count * sizeof(void *));
	if (cached) {
		*cached = site;
		memcpy(cached->frames, frames, site.count * sizeof(void *));
	}
	return cached;
}
