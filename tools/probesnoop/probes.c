// SPDX-License-Identifier: MIT
/* Chooses the sites and what to fetch at each, and prints the hits. */
#include "probes.h"

#include "filter.h"
#include "options.h"
#include "probe/known.h"
#include "report/row.h"
#include "report/totals.h"
#include "trace/arg_check.h"
#include "trace/site.h"

#include "probesnoop.skel.h"

struct probes {
	struct producer producer;
	struct probesnoop_bpf *bpf;
	struct aggregate *aggregate;
	struct stacks *stacks;
	struct tags tags; /* struct probe */
	struct row_type rows;
	char *rejection; /* why the last site that matched was left out */
};

static const struct column columns[] = {
	{ "provider" }, { "name" }, { NULL, "PROBE", -24 }, { "args", "ARGS", -4 }, { "arg_names" },
};

/* Tags are limited, because providers made at run time can bring new names without end. */
static int find_tag(struct tags *tags, const struct usdt *usdt, u32 *tag)
{
	struct buf label = {};
	struct probe *probe;

	buf_printf(&label, "%s:%s", usdt->provider, usdt->name);
	if (label.failed)
		return fail_memory();
	probe = tags_get(tags, buf_str(&label), sizeof(*probe), SITES_MAX,
			 "different probes have matched; narrow the patterns");
	buf_free(&label);
	if (!probe)
		return -E2BIG;
	probe->provider_len = strlen(usdt->provider);
	*tag = probe->tag;
	return 0;
}

/* The site's data is the list of its arguments, if they have names. */
static void add_printed(struct session *session, struct pick *pick, const struct site_args *args)
{
	const struct known_probe *known = known_probe(pick->usdt);

	if (options.args.len) {
		vec_for_each(arg, &options.args)
			spec_add(&pick->spec, fetch_of_user_arg(session, args, arg));
	} else if (known) {
		pick->data = known->args;
		spec_add_args(&pick->spec, args, known->args);
	} else {
		for (size_t i = 0; i < args->operands.count; i++)
			spec_add(&pick->spec, fetch_of_arg(args, &(struct arg){ .index = i }));
	}
}

static int add_aggregated(struct session *session, struct pick *pick, const struct site_args *args)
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
	spec_add(&pick->spec, options.setup.has_by ? fetch_of_user_arg(session, args, &options.by) :
						     (struct fetch){});
	return 0;
}

static int describe(struct session *session, struct pick *pick)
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
		return add_aggregated(session, pick, &args);
	add_printed(session, pick, &args);
	return 0;
}

/* A site that lacks an argument is left out, since a wildcard can match many different probes. */
static int pick_sites(void *context, struct binary *binary)
{
	struct probes *probes = context;
	size_t left_out = 0;
	int err = 0;

	vec_for_each(usdt, &binary->usdts) {
		struct pick pick = { .program = "probe_hit", .usdt = usdt };

		if (err || !patterns_choose(&options.patterns, usdt))
			continue;
		if (describe(probes->producer.session, &pick)) {
			free(probes->rejection);
			probes->rejection = strdup(log_reason());
			left_out++;
			continue;
		}
		err = find_tag(&probes->tags, usdt, &pick.spec.tag);
		err = err ?: site_add(&probes->producer, binary, &pick);
	}
	if (left_out && probes->producer.session->user_sites)
		log_warn("%zu site%s left out, as %s", left_out, left_out == 1 ? " is" : "s are",
			 probes->rejection ?: "");
	return err;
}

int probes_check_found(void *context)
{
	const struct probes *probes = context;
	int err = patterns_check(&options.patterns);

	if (err || probes->producer.session->user_sites)
		return err;
	if (probes->rejection)
		return fail_usage("%s", probes->rejection);
	return fail(ENOENT, "every probe that matches was left out; choose others");
}

static void *open_program(void *context)
{
	struct probes *probes = context;

	return probes->bpf = probesnoop_bpf__open();
}

static int prepare(void *context, struct bpf_object *object)
{
	struct probes *probes = context;

	probes->bpf->rodata->setup = options.setup;
	return probes->aggregate ? tally_prepare(probes->aggregate->tally, object) : 0;
}

static void print_hit(void *context, const struct record *record, size_t size,
		      const struct site *site)
{
	struct probes *probes = context;
	const struct arg *named = site->data;
	struct value args[USDT_ARGS_MAX], names[USDT_ARGS_MAX];
	struct value stack = stacks_find(probes->stacks, record->origin.tid, record->origin.time);
	size_t count = hit_read(record, size, args, ARRAY_SIZE(args));

	for (size_t i = 0; named && i < count; i++) {
		args[i].name = named[i].name;
		names[i] = value_text(named[i].name);
	}
	totals.events++;
	row_event(&probes->rows, &record->origin,
		  (struct value[]){ value_text(site->usdt->provider), value_text(site->usdt->name),
				    value_text(site->label), value_list(args, count),
				    named ? value_list(names, count) : (struct value){} },
		  &stack);
}

static int finish(void *context)
{
	const struct probes *probes = context;
	u64 count = producer_is_loaded(&probes->producer) ? probes->bpf->bss->undecided : 0;

	if (count)
		log_warn(
			"left out %llu hit%s that a filter could not judge: its argument was unreadable, or longer than --strsize",
			count, plural(count));
	return 0;
}

static void free_probes(void *context)
{
	struct probes *probes = context;

	tags_free(&probes->tags);
	free(probes->rejection);
}

struct probes *probes_new(struct session *session, struct aggregate *aggregate,
			  struct stacks *stacks)
{
	static const struct producer_type program = { "probes", open_program, prepare,
						      .pick = pick_sites };
	static const struct consumer_type type = { .record = print_hit,
						   .finish = finish,
						   .free = free_probes };
	struct probes *probes = consumer_new(session, &type, sizeof(*probes));

	if (!probes)
		return NULL;
	*probes = (struct probes){ { &program, probes },
				   .aggregate = aggregate,
				   .stacks = stacks,
				   .rows = ROW_TYPE("event", columns, "TIME,PID,COMM,PROBE,ARGS") };
	if (aggregate)
		aggregate->probes = &probes->tags;
	producer_add(session, &probes->producer);
	return probes;
}
