// SPDX-License-Identifier: MIT
#include "probes.h"

#include "filter.h"
#include "options.h"
#include "probe/known.h"

struct entry {
	struct probe probe;
	u32 tag;
};

static struct map entries; /* by provider:name */
static VEC(struct probe *) by_tag;
static char *objection; /* why the last site that matched was of no use */

static int find_tag(const struct usdt *usdt, u32 *tag)
{
	struct buf label = {};
	struct entry *entry;

	buf_printf(&label, "%s:%s", usdt->provider, usdt->name);
	entry = label.failed ? NULL : map_ensure(&entries, label.data, label.len, sizeof(*entry));
	buf_free(&label);
	if (entry && !entry->probe.label) {
		/* A number outlives its sites, and providers made at run time may bring new names
		 * for ever. */
		if (by_tag.len == SITES_MAX)
			return fail(E2BIG,
				    "over %d different probes have matched; narrow the patterns",
				    SITES_MAX);
		entry->tag = by_tag.len;
		entry->probe.label = map_key(entry, NULL);
		entry->probe.provider = strdup(usdt->provider);
		entry->probe.name = entry->probe.label + strlen(usdt->provider) + 1;
		if (!entry->probe.provider || vec_push(&by_tag, &entry->probe))
			entry = NULL;
	}
	if (!entry)
		return fail_memory();
	*tag = entry->tag;
	return 0;
}

const struct probe *probe_of_tag(u32 tag)
{
	return by_tag.items[tag];
}

static void add_printed(struct pick *pick, const struct site_args *args)
{
	const struct known_probe *known = known_probe(pick->usdt);

	if (options.args.len) {
		vec_for_each(arg, &options.args)
			spec_add(&pick->spec, fetch_of_arg(args, arg));
	} else if (known) {
		pick->data = known->args;
		spec_add_args(&pick->spec, args, known->args);
	} else {
		for (size_t i = 0; i < args->operands.count; i++)
			spec_add(&pick->spec, fetch_of_arg(args, &(struct arg){ .index = i }));
	}
}

static int add_aggregated(struct pick *pick, const struct site_args *args)
{
	struct fetch value = fetch_of_arg(args, &options.value);
	bool is_integer =
		value.type == ITEM_INT || value.type == ITEM_UINT || value.type == ITEM_HEX;

	if (options.setup.mode == MODE_HIST &&
	    (!is_integer || value.operand.kind == OPERAND_UNKNOWN))
		return fail_usage(
			"%s of %s:%s is missing or is not an integer; choose another --value",
			options.value.name, pick->usdt->provider, pick->usdt->name);
	spec_add(&pick->spec, value);
	spec_add(&pick->spec, fetch_of_arg(args, &options.by));
	return 0;
}

static int describe(struct pick *pick)
{
	struct site_args args;

	site_args_of_usdt(&args, pick->usdt);
	for (size_t i = 0; i < options.setup.filter_count; i++) {
		struct fetch fetch;
		int err = filter_fetch(&options.setup.filters[i], &options.filtered[i], &args,
				       &fetch);

		if (err)
			return err;
		spec_add(&pick->spec, fetch);
	}
	if (options.setup.mode != MODE_PRINT)
		return add_aggregated(pick, &args);
	add_printed(pick, &args);
	return 0;
}

/* Among the probes of a wildcard, some may well lack the argument that the user has in mind. */
int probes_pick(struct module *module, struct binary *binary, struct source *source)
{
	size_t left_out = 0;
	int err = 0;

	vec_for_each(usdt, &binary->usdts) {
		struct pick pick = { .program = "probe_hit", .usdt = usdt };

		if (err || !patterns_choose(&options.patterns, usdt))
			continue;
		if (describe(&pick)) {
			free(objection);
			objection = strdup(log_reason());
			left_out++;
			continue;
		}
		err = find_tag(usdt, &pick.spec.tag) ?: site_add(module, source, &pick);
	}
	if (left_out && sites_picked())
		log_warn("%zu site%s left out, as %s", left_out, left_out == 1 ? " is" : "s are",
			 objection ?: "");
	return err;
}

int probes_check_found(void)
{
	int err = patterns_check(&options.patterns);

	if (err || sites_picked())
		return err;
	if (objection)
		return fail_usage("%s", objection);
	return fail(ENOENT, "every probe that matches was left out; choose others");
}

void probes_free(void)
{
	map_for_each(struct entry, entry, &entries)
		free(entry->probe.provider);
	map_free(&entries);
	vec_free(&by_tag);
	patterns_free(&options.patterns);
	free(objection);
}
