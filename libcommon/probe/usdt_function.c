// SPDX-License-Identifier: MIT
/* Which function each site is in, found for all of a file's sites in one pass over its symbols. */
#include "probe/symbols.h"
#include "probe/usdt.h"

#define SITE_FUNCTION_MAX 4096
#define STRETCH_BYTES 2048
#define STRETCHES 16384

struct unnamed {
	struct usdt *usdt;
	size_t named_until; /* once it has a name: an index before which all from here have one */
};

struct naming {
	VEC(struct unnamed) sites;     /* by address */
	bool may_have_site[STRETCHES]; /* rules out most symbols without a search */
};

static size_t stretch_of(u64 address)
{
	return address / STRETCH_BYTES % STRETCHES;
}

static int compare_addresses(const void *a, const void *b)
{
	u64 first = ((const struct unnamed *)a)->usdt->address,
	    second = ((const struct unnamed *)b)->usdt->address;

	return (first > second) - (first < second);
}

/* Symbols may all overlap, and must not each cost a step for every site. */
static size_t skip_named(const struct naming *naming, size_t from)
{
	struct unnamed *sites = naming->sites.items;
	size_t to = from;

	while (to < naming->sites.len && sites[to].named_until)
		to = sites[to].named_until;
	for (size_t next; from < to; from = next) {
		next = sites[from].named_until;
		sites[from].named_until = to;
	}
	return to;
}

/* The first, or NULL. A probe that was made at run time is a function of no size. */
static struct unnamed *find_unnamed(const struct naming *naming, const struct symbol *symbol)
{
	struct unnamed *sites = naming->sites.items;
	size_t low = 0, high = naming->sites.len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (sites[middle].usdt->address < symbol->address)
			low = middle + 1;
		else
			high = middle;
	}
	low = skip_named(naming, low);
	if (low == naming->sites.len ||
	    sites[low].usdt->address - symbol->address >= (symbol->size ?: 1))
		return NULL;
	return &sites[low];
}

static bool has_unnamed(const struct symbol *symbol, void *data)
{
	const struct naming *naming = data;

	return (symbol->size > STRETCH_BYTES ||
		naming->may_have_site[stretch_of(symbol->address)] ||
		naming->may_have_site[stretch_of(symbol->address + symbol->size)]) &&
	       symbol->is_function && find_unnamed(naming, symbol);
}

static int name_sites(const struct symbol *symbol, void *data)
{
	const struct naming *naming = data;

	for (struct unnamed *site; (site = find_unnamed(naming, symbol));) {
		if (strnlen(symbol->name, SITE_FUNCTION_MAX + 1) <= SITE_FUNCTION_MAX)
			site->usdt->function = strdup(symbol->name);
		site->named_until = site - naming->sites.items + 1;
	}
	return 0;
}

static void name_all_sites(struct binary *binary)
{
	struct naming naming = {};

	binary->has_functions = true;
	vec_for_each(site, &binary->usdts) {
		naming.may_have_site[stretch_of(site->address)] = true;
		if (vec_push(&naming.sites, (struct unnamed){ site }))
			break;
	}
	vec_sort(&naming.sites, compare_addresses);
	symbols_each_wanted(binary, has_unnamed, name_sites, &naming);
	vec_free(&naming.sites);
}

const char *usdt_function(const struct usdt *usdt)
{
	if (!usdt->binary->has_functions)
		name_all_sites(usdt->binary);
	return usdt->binary->usdts.items[usdt->index].function; /* @usdt may be an older copy */
}
