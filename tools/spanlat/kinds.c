// SPDX-License-Identifier: MIT
/* The table of kinds, and the site_spec of each end of a span. */
#include "kinds.h"

#include "options.h"
#include "probe/golang.h"
#include "trace/arg_check.h"
#include "trace/calls.h"

struct kind *kind_get(struct kinds *kinds, const char *qualified, const char *label)
{
	struct kind *kind =
		tags_get(&kinds->tags, qualified, sizeof(*kind) + strlen(label ?: "") + 1,
			 KINDS_MAX, "kinds of span match; narrow the names");

	if (!kind || kind->qualified)
		return kind;
	kind->qualified = map_key(kind, NULL);
	kind->label = label ? strcpy(kind->stem, label) : NULL;
	/* Two providers' spans of one stem are different things, so both get their full names. */
	map_for_each(struct kind, other, &kinds->tags.by_name) {
		if (other != kind && label && other->label && streq(other->stem, kind->stem)) {
			other->label = other->qualified;
			kind->label = kind->qualified;
		}
	}
	return kind;
}

static bool is_at_end(const struct arg *arg, const struct site_args *start)
{
	struct arg resolved = *arg;

	if (arg->end != ARG_EITHER_END)
		return arg->end == ARG_AT_END;
	return !arg_resolve(&resolved, start->usdt) || resolved.index >= start->operands.count;
}

/* Decides which end gives each argument that the user did not place, by what @start has. */
static void kind_settle(struct kind *kind, const struct site_args *start)
{
	if (kind->is_settled)
		return;
	kind->is_settled = true;
	kind->by_at_end = arg_is_given(&options.by) && is_at_end(&options.by, start);
	for (size_t i = 0; i < options.args.len; i++)
		kind->args_at_end |= is_at_end(&options.args.items[i], start) << i;
}

static void add_fetch(struct span_site *site, enum span_role role, const struct arg *arg)
{
	struct site_spec *spec = &site->pick.spec;

	spec_add(spec, arg ? fetch_of_arg(&site->args, arg) : (struct fetch){});
	if (arg)
		spec->role |= role;
}

static void add_user_fetch(struct kinds *kinds, struct span_site *site, enum span_role role,
			   const struct arg *arg)
{
	spec_add(&site->pick.spec, fetch_of_user_arg(kinds->producer->session, &site->args, arg));
	site->pick.spec.role |= role;
}

static void describe(struct kinds *kinds, struct span_site *site)
{
	const struct kind *kind = site->kind;
	const struct arg *id = &options.ids[site->is_end];
	struct site_spec *spec = &site->pick.spec;
	bool has_by = arg_is_given(&options.by) && kind->by_at_end == site->is_end;

	kinds->has_traps |= !site->is_end;
	site->pick.program = SPAN_PROGRAM;
	spec->tag = kind->tag;
	spec->role = site->role | (site->is_end ? SPAN_END : 0) |
		     (kind->by_at_end ? SPAN_BY_AT_END : 0) |
		     (arg_is_given(id) ? SPAN_ANY_THREAD : 0);
	add_fetch(site, SPAN_HAS_ID, arg_is_given(id) ? id : site->id);
	add_fetch(site, SPAN_HAS_NAME, site->name);
	spec->fetches[FETCH_NAME].text_limit = SPAN_NAME_MAX;
	if (has_by)
		add_user_fetch(kinds, site, SPAN_HAS_BY, &options.by);
	else
		add_fetch(site, SPAN_HAS_BY, NULL);
	for (size_t i = 0; i < options.args.len; i++) {
		if ((kind->args_at_end >> i & 1) == site->is_end)
			add_user_fetch(kinds, site, 0, &options.args.items[i]);
	}
}

/* Whether quick_operand() can read it. */
static bool is_quick_operand(const struct operand *operand)
{
	return (operand->kind == OPERAND_REGISTER || operand->kind == OPERAND_CONSTANT) &&
	       operand->size == sizeof(u64);
}

static bool is_quick_probe(const struct site_spec *spec)
{
	const struct fetch *name = &spec->fetches[FETCH_NAME];

	if (!(spec->role & SPAN_WHOLE))
		return !(spec->role & ~SPAN_END);
	return is_quick_operand(&spec->fetches[FETCH_ID].operand) &&
	       is_quick_operand(&name->operand) && is_quick_operand(&name->length);
}

static void locate_constants(struct site_spec *spec, const struct usdt *usdt)
{
	GElf_Shdr section;

	if (!binary_section(usdt->binary, ".rodata", &section) || (section.sh_flags & SHF_WRITE))
		return;
	spec->constants_at = (s64)(section.sh_addr - usdt->address);
	spec->constants_size = min(section.sh_size, ~0U);
}

int span_probe_add(struct kinds *kinds, const struct usdt *usdt, struct span_site site)
{
	struct site_spec *spec = &site.pick.spec;
	int err;

	site.pick.usdt = usdt;
	site_args_of_usdt(&site.args, usdt);
	if (!site.is_end)
		kind_settle(site.kind, &site.args);
	else if (site.role & SPAN_WHOLE)
		kind_settle(site.kind, &(struct site_args){}); /* which has none of the arguments */
	describe(kinds, &site);
	if (!options_need_general_path() && is_quick_probe(spec))
		spec->role |= SPAN_QUICK;
	if (spec->role & SPAN_WHOLE)
		locate_constants(spec, usdt);
	if ((spec->role & SPAN_HAS_ID) && spec->fetches[FETCH_ID].operand.kind == OPERAND_UNKNOWN)
		return fail(EINVAL,
			    "the id of %s:%s is missing or cannot be read; see probelist --sites",
			    usdt->provider, usdt->name);
	err = site_add(kinds->producer, usdt->binary, &site.pick);
	if (err || !kinds->counters)
		return err;
	return counters_prefault(kinds->counters, usdt->binary, &site.pick);
}

/* A call's id is its frame: the stack pointer, or in Go the goroutine and the depth in it. */
int span_call_add(struct kinds *kinds, struct binary *binary,
		  const struct wanted_function *function)
{
	struct kind *kind = kind_get(kinds, function->name, function->name);
	bool in_go = is_go(binary);
	struct span_site ends[2] = {};

	if (!kind)
		return -ENOMEM;
	for (int is_end = 0; is_end <= 1; is_end++) {
		struct span_site *site = &ends[is_end];

		*site = (struct span_site){ kind, is_end, .pick.label = function->name };
		site->role = SPAN_HAS_ID | (in_go ? SPAN_GOROUTINE | SPAN_ANY_THREAD : 0);
		if (!in_go && !options_need_general_path())
			site->role |= SPAN_QUICK;
		/* Go returns its results where it takes its arguments. */
		if (is_end && !in_go)
			site_args_of_result(&site->args);
		else
			site_args_of_call(&site->args, in_go ? CALL_GO : CALL_C);
		kind_settle(kind, &site->args);
		describe(kinds, site);
		site->pick.spec.fetches[FETCH_ID] =
			fetch_of_register(in_go ? REGISTER_GOROUTINE : REGISTER_SP);
	}
	return call_sites_add(kinds->producer, binary, function, &ends[0].pick, &ends[1].pick);
}
