// SPDX-License-Identifier: MIT
#include "kinds.h"

#include "options.h"
#include "bpf/spanlat/spanlat.h"
#include "spans.h"
#include "trace/calls.h"
#include "trace/counters.h"

static struct map kinds; /* by qualified name */
static VEC(struct kind *) by_tag;
static bool has_traps;

/* Two providers' spans of one stem are different things, so both get their full names. */
static void label_kind(struct kind *kind, const char *label)
{
	kind->label = label;
	map_for_each(struct kind, other, &kinds) {
		if (other != kind && label && other->label && streq(other->stem, kind->stem)) {
			other->label = other->qualified;
			kind->label = kind->qualified;
		}
	}
}

struct kind *kind_get(const char *qualified, const char *label)
{
	struct kind *kind = map_find(&kinds, qualified, strlen(qualified));

	if (kind)
		return kind;
	if (kinds.len == KINDS_MAX) {
		log_keep_reason("over %d kinds of span match; narrow the names", KINDS_MAX);
		return NULL;
	}
	kind = map_add(&kinds, qualified, strlen(qualified),
		       sizeof(*kind) + strlen(label ?: "") + 1);
	if (!kind || vec_push(&by_tag, kind)) {
		log_keep_reason("out of memory; narrow the names");
		return NULL;
	}
	kind->tag = by_tag.len - 1;
	kind->qualified = map_key(kind, NULL);
	memcpy(kind->stem, label ?: "", strlen(label ?: ""));
	label_kind(kind, label ? kind->stem : NULL);
	return kind;
}

const struct kind *kind_of_tag(u32 tag)
{
	return tag < by_tag.len ? by_tag.items[tag] : NULL;
}

void kinds_free(void)
{
	map_free(&kinds);
	vec_free(&by_tag);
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

static void describe(struct span_site *site)
{
	const struct kind *kind = site->kind;
	const struct arg *id = &options.ids[site->is_end];
	struct site_spec *spec = &site->pick.spec;
	bool has_by = arg_is_given(&options.by) && kind->by_at_end == site->is_end;

	has_traps |= !site->is_end;
	site->pick.program = SPAN_PROGRAM;
	spec->tag = kind->tag;
	spec->role = site->role | (site->is_end ? SPAN_END : 0) |
		     (kind->by_at_end ? SPAN_BY_AT_END : 0) |
		     (arg_is_given(id) ? SPAN_ANY_THREAD : 0);
	add_fetch(site, SPAN_HAS_ID, arg_is_given(id) ? id : site->id);
	add_fetch(site, SPAN_HAS_NAME, site->name);
	spec->fetches[FETCH_NAME].text_limit = SPAN_NAME_MAX;
	add_fetch(site, SPAN_HAS_BY, has_by ? &options.by : NULL);
	for (size_t i = 0; i < options.args.len; i++) {
		if ((kind->args_at_end >> i & 1) == site->is_end)
			add_fetch(site, 0, &options.args.items[i]);
	}
}

/* What quick_operand() can take. */
static bool is_at_hand(const struct operand *operand)
{
	return (operand->kind == OPERAND_REGISTER || operand->kind == OPERAND_CONSTANT) &&
	       operand->size == sizeof(u64);
}

static bool is_quick_probe(const struct site_spec *spec)
{
	const struct fetch *name = &spec->fetches[FETCH_NAME];

	if (!(spec->role & SPAN_WHOLE))
		return !(spec->role & ~SPAN_END);
	return is_at_hand(&spec->fetches[FETCH_ID].operand) && is_at_hand(&name->operand) &&
	       is_at_hand(&name->length);
}

static void locate_constants(struct site_spec *spec, const struct usdt *usdt)
{
	GElf_Shdr section;

	if (!binary_section(usdt->binary, ".rodata", &section) || (section.sh_flags & SHF_WRITE))
		return;
	spec->constants_at = (s64)(section.sh_addr - usdt->address);
	spec->constants_size = min(section.sh_size, ~0U);
}

int span_probe_add(struct module *module, const struct usdt *usdt, struct span_site site)
{
	struct site_spec *spec = &site.pick.spec;

	site.pick.usdt = usdt;
	site_args_of_usdt(&site.args, usdt);
	if (!site.is_end)
		kind_settle(site.kind, &site.args);
	else if (site.role & SPAN_WHOLE)
		kind_settle(site.kind, &(struct site_args){}); /* which has none of the arguments */
	describe(&site);
	if (!options_want_arguments() && is_quick_probe(spec))
		spec->role |= SPAN_QUICK;
	if (spec->role & SPAN_WHOLE)
		locate_constants(spec, usdt);
	if ((spec->role & SPAN_HAS_ID) && spec->fetches[FETCH_ID].operand.kind == OPERAND_UNKNOWN)
		return fail(EINVAL,
			    "the id of %s:%s is missing or cannot be read; see probelist --sites",
			    usdt->provider, usdt->name);
	return site_add(module, &span_source, &site.pick) ?:
							    counters_prepare_site(module, &site.pick);
}

/* A call is known by its frame: the stack pointer, or in Go the goroutine and the depth in it. */
int span_call_add(struct module *module, struct kind *kind, const struct wanted_function *function,
		  enum calling_convention convention)
{
	bool is_go = convention == CALL_GO;
	struct span_site ends[2] = {};

	for (int is_end = 0; is_end <= 1; is_end++) {
		struct span_site *site = &ends[is_end];

		*site = (struct span_site){ kind, is_end, .pick.label = function->name };
		site->role = SPAN_HAS_ID | (is_go ? SPAN_GOROUTINE | SPAN_ANY_THREAD : 0);
		if (!is_go && !options_want_arguments())
			site->role |= SPAN_QUICK;
		/* Go returns its results where it takes its arguments. */
		if (is_end && !is_go)
			site_args_of_result(&site->args);
		else
			site_args_of_call(&site->args, convention);
		kind_settle(kind, &site->args);
		describe(site);
		site->pick.spec.fetches[FETCH_ID] =
			fetch_of_register(is_go ? REGISTER_GOROUTINE : REGISTER_SP);
	}
	return call_sites_add(module, &span_source, function, &ends[0].pick, &ends[1].pick);
}

bool kinds_have_traps(void)
{
	return has_traps;
}
