/* SPDX-License-Identifier: MIT */
/* What uprobe programs do: find the site that fired, and fetch values as its spec says. */
#pragma once

#include "bpf/include/scratch.bpf.h"

#define PAGE_BYTES 4096

/* A program that defines NEVER_SLEEPS goes with a producer that sets never_sleeps. */
#ifdef NEVER_SLEEPS
#define MAY_SLEEP false
#else
#define MAY_SLEEP true
#endif

static __always_inline __u32 site_id(void *ctx)
{
	return bpf_get_attach_cookie(ctx);
}

/* NULL if the hit is not ours. */
static __always_inline const struct site_spec *site_find(__u64 cookie)
{
	__u32 id = cookie, owner = cookie >> 32, pid = current_pid();
	const struct site_spec *spec;

	/* A link for one process can also run in a child that shares its memory. */
	if (!(owner ? owner == pid : is_chosen(pid)) || !is_live())
		return NULL;
	spec = bpf_map_lookup_elem(&first_sites, &id);
	if (!spec)
		spec = bpf_map_lookup_elem(&sites, &id);
	return spec && spec->is_present && (spec->in_named_file || is_mapper(pid)) ? spec : NULL;
}

/* The same, and counts the trap. */
static __always_inline const struct site_spec *site_of(__u64 cookie)
{
	const struct site_spec *spec = site_find(cookie);

	if (spec)
		count_expense(spec->is_stepped ? EXPENSE_STEPPED_TRAP : EXPENSE_TRAP);
	return spec;
}

static __always_inline const struct site_spec *site_enter(void *ctx)
{
	return site_of(bpf_get_attach_cookie(ctx));
}

/* A sleepable program also gets the pages that the process has mapped and never touched. */
static __always_inline long user_read(void *to, __u32 size, __u64 from)
{
	if (MAY_SLEEP)
		return bpf_copy_from_user(to, size, (void *)from);
	return bpf_probe_read_user(to, size, (void *)from);
}

/* A global function cannot be passed the program's context, so read the task's saved registers. */
static __always_inline __u64 register_read(__u8 number)
{
	return kernel_field(__u64, bpf_task_pt_regs(bpf_get_current_task_btf()),
			    number * sizeof(__u64));
}

static __always_inline __u64 extend(__u64 value, __u8 size, bool is_signed)
{
	__u32 unused = (64 - 8 * size) & 63;

	value <<= unused;
	return is_signed ? (__u64)((__s64)value >> unused) : value >> unused;
}

static __always_inline bool number_read(__u64 address, __u8 size, __u64 *value)
{
	__u64 bounded = (size - 1) & 7;

	barrier_var(bounded);
	*value = 0;
	return !user_read(value, bounded + 1, address);
}

__verified_once int operand_read(const struct operand *operand, __u64 *value)
{
	__u64 result, index;

	if (!operand || !value || operand->kind == OPERAND_UNKNOWN)
		return false;
	result = operand->offset;
	if (operand->kind == OPERAND_REGISTER) {
		result = register_read(operand->base) >> operand->shift;
	} else if (operand->kind == OPERAND_MEMORY) {
		index = operand->index == NO_REGISTER ? 0 : register_read(operand->index);
		if (operand->flags & (OPERAND_INDEX_S32 | OPERAND_INDEX_U32))
			index = extend(index, 4, operand->flags & OPERAND_INDEX_S32);
		result += index << operand->shift;
		if (operand->base != NO_REGISTER)
			result += register_read(operand->base);
		if (!number_read(result, operand->size, &result))
			return false;
	}
	*value = extend(result, operand->size, operand->flags & OPERAND_SIGNED);
	return true;
}

/* A struct that begins with its size may be an older version, which lacks the field. */
static __always_inline bool has_field(const struct fetch *fetch, __u64 address)
{
	__u64 size;

	return !fetch->struct_size ||
	       (number_read(address, sizeof(size), &size) && size >= fetch->struct_size);
}

/* The number, or for a text its address. */
static __always_inline bool fetch_number(const struct fetch *fetch, __u64 *value)
{
	if (!operand_read(&fetch->operand, value) || !has_field(fetch, *value))
		return false;
	*value += fetch->field_offset;
	if (!fetch->field_size)
		return true;
	if (!number_read(*value, fetch->field_size, value))
		return false;
	*value = extend(*value, fetch->field_size, fetch->type == ITEM_INT);
	return true;
}

/* Returns the length, which is @limit + 1 if there was more, or a negative number. */
static __always_inline long string_read(char *to, __u64 limit, __u64 from)
{
	long size = bpf_probe_read_user_str(to, limit + 2, (void *)from);
	__u64 page = from;
	char byte;

	/* The kernel has no sleepable string read before 6.12: bring in a page at a time. */
	for (__u32 i = 0; size < 0 && MAY_SLEEP && i < env.text_max / PAGE_BYTES + 2; i++) {
		if (bpf_copy_from_user(&byte, 1, (void *)page))
			break;
		size = bpf_probe_read_user_str(to, limit + 2, (void *)from);
		page = (page | (PAGE_BYTES - 1)) + 1;
	}
	return size - 1;
}

static __always_inline bool length_read(const struct fetch *fetch, __u64 *len)
{
	return operand_read(&fetch->length, len) &&
	       (!fetch->length_offset ||
		number_read(*len + fetch->length_offset, sizeof(*len), len));
}

static __always_inline void text_read(const struct fetch *fetch, __u64 from, struct item *item)
{
	__u64 limit = fetch->text_limit, len = 0, kept;

	barrier_var(limit);
	if (limit > env.text_max)
		return;
	if (!fetch->is_counted)
		len = string_read(item->data, limit, from);
	else if (!length_read(fetch, &len))
		return;
	kept = len < limit ? len : limit;
	barrier_var(kept);
	if ((__s64)len < 0 || kept > env.text_max)
		return;
	if (fetch->is_counted && kept && user_read(item->data, kept, from))
		return;
	item->data[kept] = '\0'; /* so that equal cut texts make equal keys */
	*item = (struct item){ kept, ITEM_TEXT, len > limit };
}

__verified_once int item_append_in(__u32 slot, const struct fetch *fetch)
{
	struct scratch *scratch = scratch_in(slot);
	struct item *item = scratch ? scratch_at(scratch, scratch->at) : NULL;
	__u64 value = 0;

	if (!item || !fetch)
		return 0;
	*item = (struct item){ .type = ITEM_UNKNOWN };
	if (fetch_number(fetch, &value)) {
		if (fetch->type == ITEM_TEXT) {
			text_read(fetch, value, item);
		} else {
			*item = (struct item){ sizeof(value), fetch->type };
			*(__u64 *)item->data = value;
		}
	}
	scratch->at += ITEM_SIZE(READ_ONCE(item->len));
	return 0;
}

/* Appends an item at scratch->at. What cannot be read becomes ITEM_UNKNOWN. */
static __always_inline void item_append(struct scratch *scratch, const struct fetch *fetch)
{
	item_append_in(scratch->slot, fetch);
}

struct item_loop {
	struct scratch *scratch;
	const struct site_spec *spec;
	__u64 first;
};

static __always_inline const struct fetch *fetch_at(const struct site_spec *spec, __u64 index)
{
	return is_at_most(&index, FETCHES_MAX - 1) ? &spec->fetches[index] : NULL;
}

static __maybe_unused long item_append_next(__u32 i, const struct item_loop *loop)
{
	const struct fetch *fetch = fetch_at(loop->spec, loop->first + i);

	if (fetch)
		item_append(loop->scratch, fetch);
	return !fetch;
}

/* Appends an item for each of the site's fetches from @first on. */
static __always_inline void items_append(struct scratch *scratch, const struct site_spec *spec,
					 __u32 first)
{
	struct item_loop loop = { scratch, spec, first };

	if (spec->fetch_count > first)
		bpf_loop(spec->fetch_count - first, item_append_next, &loop, 0);
}

/* Sends the record that runs from offset @from of @scratch to scratch->at. */
static __always_inline void scratch_send(struct scratch *scratch, __u32 from)
{
	__u64 size = READ_ONCE(scratch->at) - from;

	barrier_var(size);
	if (size <= env.scratch_room - from + ITEM_SIZE(env.text_max))
		record_send(scratch->data + from, size);
}

/* Sends a struct hit with the site's fetches from @first on. */
static __always_inline void hit_send(void *ctx, struct scratch *scratch,
				     const struct site_spec *spec, __u32 first, __u64 time)
{
	struct hit *hit = (struct hit *)scratch->data;
	const struct state *shared = get_state();

	record_init(&hit->record, 0, site_id(ctx), time);
	hit->lost_before = shared ? shared->counters[COUNTER_LOST] : 0;
	scratch->at = sizeof(*hit);
	items_append(scratch, spec, first);
	scratch_send(scratch, 0);
}
