/* SPDX-License-Identifier: MIT */
/* Telling a BPF program which values to fetch at a site, and reading what it fetched. */
#pragma once

#include "probe/arg.h"
#include "report/value.h"
#include "bpf/include/shared.h"

/* The arguments of one site, parsed once for any number of fetches. */
struct site_args {
	const struct usdt *usdt; /* NULL for a function */
	struct operands operands;
};

enum calling_convention {
	CALL_C,
	CALL_GO,
};

void site_args_of_usdt(struct site_args *args, const struct usdt *usdt);

/* The integer arguments at a function's entry, and its result as arg0 where it returns. */
void site_args_of_call(struct site_args *args, enum calling_convention convention);
void site_args_of_result(struct site_args *args);

/* An argument that the site lacks, or that cannot be read, gives a fetch of an unknown value. */
struct fetch fetch_of_arg(const struct site_args *args, const struct arg *arg);
struct fetch fetch_of_register(u8 number);

/* Appends to the spec's fetches. There is room for FETCHES_MAX, which callers must keep to. */
void spec_add(struct site_spec *spec, struct fetch fetch);

/* Appends a fetch for each of @list, which ends with an argument that has no name. */
void spec_add_args(struct site_spec *spec, const struct site_args *args, const struct arg *list);

/* The most bytes that an item for @arg can take. */
size_t arg_item_size(const struct arg *arg);

/*
 * Reads up to @count items from @size bytes, and makes the values after the last item unknown.
 * Texts point into @items. Returns how many items there were.
 */
size_t items_read(const void *items, size_t size, struct value *values, size_t count);

/* The same for a record that is a struct hit. */
size_t hit_read(const struct record *record, size_t size, struct value *values, size_t count);
