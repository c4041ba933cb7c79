// SPDX-License-Identifier: MIT
/* Which function each site is in, found for all of a file's sites in one pass over its symbols. */
#include "probe/symbols.h"
#include "probe/usdt.h"

#define SITE_FUNCTION_MAX 4096

struct unnamed {
	struct usdt *usdt;
	size_t named_until; /* once it has a name: an index before which all from here have one */
};

typedef VEC(struct unnamed) sites_t; /* by address */

static int compare_addresses(const void *a, const void *b)
{
	u64 first = ((const struct unnamed *)a)->usdt->address,
	    second = ((const struct unnamed *)b)->usdt->address;

	return (first > second) - (first < second);
}

/* Symbols may all overlap, and must not each cost a step for every site. */
static size_t skip_named(const sites_t *sites, size_t from)
{
	size_t to = from;

	while (to < sites->len && sites->items[to].named_until)
		to = sites->items[to].named_until;
	for (size_t next; from < to; from = next) {
		next = sites->items[from].named_until;
		sites->items[from].named_until = to;
	}
	return to;
}

/* The first in a function, or NULL. A probe that was made at run time is a function of no size. */
static struct unnamed *find_unnamed(const sites_t *sites, const struct symbol *symbol)
{
	size_t low = 0, high = sites->len;

	if (!symbol->is_function)
		return NULL;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (sites->items[middle].usdt->address < symbol->address)
			low = middle + 1;
		else
			high = middle;
	}
	low = skip_named(sites, low);
	if (low == sites->len ||
	    sites->items[low].usdt->address - symbol->address >= (symbol->size ?: 1))
		return NULL;
	return &sites->items[low];
}

static bool has_unnamed(const struct symbol *symbol, void *sites)
{
	return find_unnamed(sites, symbol);
}

static int name_sites(const struct symbol *symbol, void *data)
{
	const sites_t *sites = data;

	for (struct unnamed *site; (site = find_unnamed(sites, symbol));) {
		if (strnlen(symbol->name, SITE_FUNCTION_MAX + 1) <= SITE_FUNCTION_MAX)
			site->usdt->function = strdup(symbol->name);
		site->named_until = site - sites->items + 1;
	}
	return 0;
}

static void name_all_sites(struct binary *binary)
{
	struct symbol_filter filter = { .wants = has_unnamed };
	sites_t sites = {};

	binary->has_functions = true;
	vec_for_each(site, &binary->usdts) {
		filter.is_near[stretch_of(site->address)] = true;
		if (vec_push(&sites, (struct unnamed){ site }))
			break;
	}
	vec_sort(&sites, compare_addresses);
	symbols_each_wanted(binary, &filter, name_sites, &sites);
	vec_free(&sites);
}

const char *usdt_function(const struct usdt *usdt)
{
	if (!usdt->binary->has_functions)
		name_all_sites(usdt->binary);
	return usdt->binary->usdts.items[usdt->index].function; /* @usdt may be an older copy */
}
