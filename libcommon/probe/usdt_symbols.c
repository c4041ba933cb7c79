// SPDX-License-Identifier: MIT
/*
 * What a file's symbols add to its USDT notes: the function that each site is in, and the addresses
 * of the variables that operands name. The first request for either looks it up for all of the
 * file's sites, in one pass over the symbols.
 */
#include "probe/scanner.h"
#include "probe/symbols.h"
#include "probe/usdt.h"

#define SITE_FUNCTION_MAX 4096

struct named_site {
	struct usdt *usdt;
	u64 function_end; /* 0 until a function is found */
};

typedef VEC(struct named_site) named_sites_t; /* sorted by address */

static int compare_addresses(const void *a, const void *b)
{
	const struct named_site *first = a, *second = b;

	return compare_numbers(first->usdt->address, second->usdt->address);
}

/* Names the site, if it has no name yet and lies before the function's @end. */
static void name_site(struct named_site *site, const char *function, u64 end)
{
	if (site->function_end || site->usdt->address >= end || !function)
		return;
	site->function_end = end;
	site->usdt->function = strlen(function) <= SITE_FUNCTION_MAX ? strdup(function) : NULL;
}

/*
 * Names only the first site in the function, so that overlapping symbols do not each cost a step
 * for every site. A probe that was made at run time is a function of size 0.
 */
static int name_first_site(const struct symbol *symbol, void *data)
{
	const named_sites_t *sites = data;
	size_t low = 0, high = sites->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (sites->items[middle].usdt->address < symbol->address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low < sites->len && symbol->is_function)
		name_site(&sites->items[low], symbol->name, symbol->address + (symbol->size ?: 1));
	return 0;
}

static void name_sites(void *unused __maybe_unused, void *owner)
{
	struct binary *binary = owner;
	named_sites_t sites = {};

	vec_for_each(usdt, &binary->usdts) {
		if (vec_push(&sites, (struct named_site){ usdt }))
			break;
	}
	vec_sort(&sites, compare_addresses);
	symbols_each(binary, name_first_site, &sites);
	for (size_t i = 0; i + 1 < sites.len; i++)
		name_site(&sites.items[i + 1], sites.items[i].usdt->function,
			  sites.items[i].function_end);
	vec_free(&sites);
}

const char *usdt_function(const struct usdt *usdt)
{
	/* It has no data, and only makes name_sites() run once for each file. */
	static const struct attachment_type once = { .init = name_sites };

	if (!usdt->function)
		attachment_get(&usdt->binary->attachments, &once, usdt->binary);
	return usdt->binary->usdts.items[usdt->index].function; /* @usdt may be an older copy */
}

/* A symbol that an operand names. A file's are in a map, by name. */
struct variable {
	u64 address;
	bool is_found, is_ambiguous;
};

static void parse_operands(const struct usdt *usdt,
			   bool (*resolve)(void *data, const char *name, u64 *address), void *data,
			   struct operands *operands)
{
	const struct operand_context context = { usdt->binary->header.e_machine, usdt->address,
						 resolve, data };

	operands_parse(usdt->arguments, &context, operands);
}

static bool add_variable(void *variables, const char *name, u64 *address)
{
	*address = 0;
	return map_ensure(variables, name, strlen(name), sizeof(struct variable));
}

static int locate_variable(const struct symbol *symbol, void *variables)
{
	struct variable *variable =
		map_find(variables, symbol->name, strnlen(symbol->name, WORD_MAX));

	if (variable) {
		variable->is_ambiguous |=
			variable->is_found && variable->address != symbol->address;
		variable->address = symbol->address;
		variable->is_found = true;
	}
	return 0;
}

static void find_variables(void *variables, void *owner)
{
	struct binary *binary = owner;
	struct operands unused;

	vec_for_each(usdt, &binary->usdts)
		parse_operands(usdt, add_variable, variables, &unused);
	symbols_each(binary, locate_variable, variables);
}

static void free_variables(void *variables)
{
	map_free(variables);
}

static bool resolve_variable(void *data, const char *name, u64 *address)
{
	static const struct attachment_type type = { sizeof(struct map), find_variables,
						     free_variables };
	struct binary *binary = data;
	/* The assembler discards .L labels, so no symbol table has them. */
	const struct map *variables = starts_with(name, ".L") ?
					      NULL :
					      attachment_get(&binary->attachments, &type, binary);
	const struct variable *variable =
		variables ? map_find(variables, name, strlen(name)) : NULL;

	if (!variable || !variable->is_found || variable->is_ambiguous)
		return false;
	*address = variable->address;
	return true;
}

void usdt_operands(const struct usdt *usdt, struct operands *operands)
{
	parse_operands(usdt, resolve_variable, usdt->binary, operands);
}
