// SPDX-License-Identifier: MIT
#include "kinds.h"

#include "options.h"
#include "spanlat.h"
#include "spans.h"

static struct map kinds; /* by qualified name */
static VEC(struct kind *) by_tag;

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

void kind_settle(struct kind *kind, const struct site_args *start)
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

int span_site_add(struct module *module, struct span_site *site)
{
	const struct kind *kind = site->kind;
	struct site_spec *spec = &site->pick.spec;
	bool has_by = arg_is_given(&options.by) && kind->by_at_end == site->is_end;

	site->pick.program = "span_edge";
	spec->role = site->is_end ? SPAN_END : 0;
	spec->tag = kind->tag;
	spec->role |= (kind->by_at_end ? SPAN_BY_AT_END : 0) |
		      (arg_is_given(&options.id) ? SPAN_ANY_THREAD : 0);
	add_fetch(site, SPAN_HAS_ID, arg_is_given(&options.id) ? &options.id : site->id);
	add_fetch(site, SPAN_HAS_NAME, site->name);
	spec->fetches[FETCH_NAME].text_limit = SPAN_NAME_MAX;
	add_fetch(site, SPAN_HAS_BY, has_by ? &options.by : NULL);
	for (size_t i = 0; i < options.args.len; i++) {
		if ((kind->args_at_end >> i & 1) == site->is_end)
			add_fetch(site, 0, &options.args.items[i]);
	}
	return site_add(module, &span_source, &site->pick);
}

int span_probe_add(struct module *module, const struct usdt *usdt, struct span_site site)
{
	site.pick.usdt = usdt;
	site_args_of_usdt(&site.args, usdt);
	if (!site.is_end)
		kind_settle(site.kind, &site.args);
	return span_site_add(module, &site);
}
