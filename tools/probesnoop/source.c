// SPDX-License-Identifier: MIT
#include "source.h"

#include "aggregate.h"
#include "options.h"
#include "probes.h"
#include "report/row.h"
#include "report/totals.h"
#include "stack/stack.h"
#include "trace/fetch.h"

#include "probesnoop.skel.h"

static struct probesnoop_bpf *skeleton;

static bool prints(void)
{
	return options.setup.mode == MODE_PRINT;
}

static struct bpf_object_skeleton *open_skeleton(void)
{
	struct tally *tally = aggregate_tally();

	skeleton = probesnoop_bpf__open();
	if (!skeleton)
		return NULL;
	skeleton->rodata->setup = options.setup;
	errno = prints() ? 0 : -tally_prepare(tally, skeleton->obj);
	return errno ? NULL : skeleton->skeleton;
}

static int pick(struct module *module, struct binary *binary)
{
	return probes_pick(module, binary, &hit_source);
}

static const struct column columns[] = {
	{ "provider" }, { "name" }, { NULL, "PROBE", -24 }, { "args", "ARGS", -4 }, { "arg_names" },
};

static void on_record(const struct record *record, size_t size, const struct site *site)
{
	static struct row_type type = ROW_TYPE("event", columns, "TIME,PID,COMM,PROBE,ARGS");
	const struct probe *probe = probe_of_tag(site->tag);
	const struct arg *named = site_named_args(site);
	struct value args[USDT_ARGS_MAX], names[USDT_ARGS_MAX];
	size_t count = hit_read(record, size, args, ARRAY_SIZE(args));

	for (size_t i = 0; named && i < count; i++) {
		args[i].name = named[i].name;
		names[i] = value_text(named[i].name);
	}
	totals.events++;
	stack_attach(record->origin.tid, record->origin.time);
	row_event(&type, &record->origin,
		  (struct value[]){ value_text(probe->provider), value_text(probe->name),
				    value_text(probe->label), value_list(args, count),
				    named ? value_list(names, count) : (struct value){} });
}

static int tick(u64 horizon __maybe_unused)
{
	return tally_tick(aggregate_tally());
}

static int finish(void)
{
	u64 count = skeleton->bss->undecided;

	if (count)
		log_warn(
			"left out %llu hit%s that a filter could not judge: its argument was unreadable, or longer than --strsize",
			count, plural(count));
	return 0;
}

static int report(const struct period *period)
{
	return prints() ? 0 : aggregate_report(period);
}

static void stop(void)
{
	aggregate_free();
	probes_free();
	free(skeleton);
}

struct source hit_source = {
	.name = "probes",
	.open = open_skeleton,
	.pick = pick,
	.record = on_record,
	.tick = tick,
	.finish = finish,
	.report = report,
	.stop = stop,
};
