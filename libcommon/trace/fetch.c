// SPDX-License-Identifier: MIT
/* Turns a site's arguments into fetches, and fetched items into values. */
#include "trace/fetch.h"

#include "trace/session.h"

void site_args_of_usdt(struct site_args *args, const struct usdt *usdt)
{
	args->usdt = usdt;
	usdt_operands(usdt, &args->operands);
}

static void set_registers(struct site_args *args, const u8 *registers, size_t count)
{
	*args = (struct site_args){ .operands.count = count };
	for (size_t i = 0; i < count; i++)
		args->operands.items[i] = operand_in_register(registers[i], 8, OPERAND_SIGNED);
}

void site_args_of_call(struct site_args *args, enum calling_convention convention)
{
	static const u8 c[] = C_ARGUMENT_REGISTERS, go[] = GO_ARGUMENT_REGISTERS;

	if (convention == CALL_GO)
		set_registers(args, go, ARRAY_SIZE(go));
	else
		set_registers(args, c, ARRAY_SIZE(c));
}

void site_args_of_result(struct site_args *args)
{
	set_registers(args, &(u8){ REGISTER_RESULT }, 1);
}

static struct operand operand_at(const struct site_args *args, size_t index)
{
	return index < args->operands.count ? args->operands.items[index] : (struct operand){};
}

static enum item_type item_type_of(enum arg_type type, const struct operand *operand)
{
	static const enum item_type plain[] = {
		[ARG_INT] = ITEM_INT,
		[ARG_UINT] = ITEM_UINT,
		[ARG_HEX] = ITEM_HEX,
		[ARG_STR] = ITEM_TEXT,
	};

	if (type == ARG_FLOAT || (type == ARG_AS_NOTED && (operand->flags & OPERAND_FLOAT)))
		return operand->size == 8 ? ITEM_DOUBLE :
		       operand->size == 4 ? ITEM_FLOAT :
					    ITEM_UNKNOWN;
	if (type == ARG_AS_NOTED)
		return operand->flags & OPERAND_SIGNED ? ITEM_INT : ITEM_UINT;
	return plain[type];
}

struct fetch fetch_of_arg(const struct site_args *args, const struct arg *arg)
{
	struct arg resolved = *arg;
	struct fetch fetch = { .text_limit = trace_settings.strsize };

	if (!arg_resolve(&resolved, args->usdt))
		return fetch;
	fetch.operand = operand_at(args, resolved.index);
	fetch.type = item_type_of(resolved.type, &fetch.operand);
	fetch.field_size = resolved.field_size;
	fetch.field_offset = resolved.field_offset;
	fetch.length_offset = resolved.length_offset;
	fetch.struct_size = resolved.struct_size;
	fetch.is_counted = resolved.length;
	if (fetch.is_counted)
		fetch.length = operand_at(args, resolved.length - 1);
	if (fetch.type == ITEM_INT)
		fetch.operand.flags |= OPERAND_SIGNED;
	else
		fetch.operand.flags &= ~OPERAND_SIGNED;
	if (fetch.type == ITEM_UNKNOWN)
		fetch.operand.kind = OPERAND_UNKNOWN;
	return fetch;
}

struct fetch fetch_of_register(u8 number)
{
	return (struct fetch){ .operand = operand_in_register(number, 8, 0), .type = ITEM_HEX };
}

void spec_add(struct site_spec *spec, struct fetch fetch)
{
	if (spec->fetch_count < FETCHES_MAX)
		spec->fetches[spec->fetch_count++] = fetch;
}

void spec_add_args(struct site_spec *spec, const struct site_args *args, const struct arg *list)
{
	for (; list && list->name[0]; list++)
		spec_add(spec, fetch_of_arg(args, list));
}

size_t arg_item_size(const struct arg *arg)
{
	bool may_be_text = arg->type == ARG_STR || arg->type == ARG_AS_NOTED;

	return ITEM_SIZE(may_be_text ? max(trace_settings.strsize, sizeof(u64)) : sizeof(u64));
}

static struct value item_value(const struct item *item)
{
	union {
		u64 number;
		double wide;
		float narrow;
	} bits;

	if (item->type == ITEM_TEXT)
		return value_bytes(item->data, item->len, item->is_cut);
	if (item->len != sizeof(bits))
		return value_unknown();
	memcpy(&bits, item->data, sizeof(bits));
	switch (item->type) {
	case ITEM_INT:
		return value_int(bits.number);
	case ITEM_HEX:
		return value_hex(bits.number);
	case ITEM_FLOAT:
		return value_single(bits.narrow);
	case ITEM_DOUBLE:
		return value_float(bits.wide);
	default:
		return value_uint(bits.number);
	}
}

size_t items_read(const void *items, size_t size, struct value *values, size_t count)
{
	const char *at = items, *end = at + size;
	size_t found = 0;

	for (; found < count && end - at >= (ssize_t)sizeof(struct item); found++) {
		const struct item *item = (const struct item *)at;

		if (item->type == ITEM_END || item->len > end - item->data)
			break;
		values[found] = item_value(item);
		at += ITEM_SIZE(item->len);
	}
	for (size_t i = found; i < count; i++)
		values[i] = value_unknown();
	return found;
}

size_t hit_read(const struct record *record, size_t size, struct value *values, size_t count)
{
	const struct hit *hit = (const struct hit *)record;

	return items_read(hit->items, size - sizeof(*hit), values, count);
}
