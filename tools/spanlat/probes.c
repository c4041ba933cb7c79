// SPDX-License-Identifier: MIT
/* The conventions by which USDT probes form spans. */
#include "probes.h"

#include <stdio.h>

#include "options.h"
#include "probe/known.h"

#define STEM_MAX 256
#define PAIRS_LISTED 60
#define PAIRS_OF_PROVIDER_LISTED 30 /* hotspot_jni has over 200 */
#define BROKEN_PYTHON_PAIR \
	"python:function cannot be timed, as Python 3.11 fires no entry probe for ordinary calls; use cpuflame, or the SDK's spans"

/* An entry of probes.pairs_seen, whose key is provider:stem. */
struct seen_pair {
	bool fires_by_default;
};

/* Providers whose probes carry a span's id and name, under those names in probe/known.c. */
static const struct named_provider {
	const char *provider, *start, *end;
	bool is_self_timed; /* the end has the duration, and may be on another thread */
} named_providers[] = {
	{ "perfspan", "enter", "exit" },
	{ "probekit", "span__begin", "span__end", true },
};

/* The last words of a pair's names. An opener prefers the closer in its own row, but takes any. */
static const struct convention {
	const char *opener, *closer;
} conventions[] = {
	{ "start", "done" }, { "begin", "end" },	{ "entry", "return" },
	{ "enter", "exit" }, { "startup", "shutdown" }, { NULL, "stop" },
};

static int add_probe(struct probes *probes, const struct usdt *first, struct span_site site)
{
	int err = site.kind ? 0 : -E2BIG;

	vec_for_each(usdt, &first->binary->usdts) {
		if (!err && usdt_is(usdt, first->provider, first->name))
			err = span_probe_add(probes->kinds, usdt, site);
	}
	return err;
}

static int add_pair(struct probes *probes, const struct usdt *start, const struct usdt *end,
		    struct span_site site)
{
	int err = add_probe(probes, start, site);

	site.is_end = true;
	return err ?: add_probe(probes, end, site);
}

static bool needs_start(const struct arg *arg)
{
	return arg->end == ARG_AT_START;
}

/* Whether the end probe of a span that the process times has all that the user wants. */
static bool is_end_enough(void)
{
	vec_for_each(arg, &options.args) {
		if (needs_start(arg))
			return false;
	}
	return !counter_count && !options.why && !needs_start(&options.by) &&
	       !arg_is_given(&options.ids[0]);
}

static int pick_named(struct probes *probes, struct binary *binary,
		      const struct named_provider *named)
{
	static const struct arg id = { "id", ARG_BY_NAME }, name = { "name", ARG_BY_NAME },
				duration = { "duration_ns", ARG_BY_NAME };
	const struct usdt *start = usdt_find(binary, named->provider, named->start);
	const struct usdt *end = usdt_find(binary, named->provider, named->end);
	struct span_site site = { .id = &id, .name = &name };

	if (!start || !end || !known_probe(start) || !known_probe(end))
		return 0;
	probes->has_named_spans = true;
	site.kind = kind_get(probes->kinds, named->provider, NULL);
	if (!named->is_self_timed)
		return add_pair(probes, start, end, site);
	site.role = SPAN_ANY_THREAD;
	if (!is_end_enough())
		return add_pair(probes, start, end, site);
	site.role |= SPAN_WHOLE;
	site.id = &duration;
	site.is_end = true;
	return add_probe(probes, end, site);
}

/* These providers' other pairs may also end on another thread, so convention cannot pair them. */
static bool is_of_named_provider(const struct usdt *usdt)
{
	array_for_each(named, named_providers) {
		if (streq(usdt->provider, named->provider))
			return known_probe(usdt);
	}
	return false;
}

/* The probe that has the first @len bytes of @start's name and then @word. */
static const struct usdt *find_sibling(const struct usdt *start, size_t len, const char *word)
{
	char name[STEM_MAX + 16];

	snprintf(name, sizeof(name), "%.*s%s", (int)len, start->name, word);
	return usdt_find(start->binary, start->provider, name);
}

/* If @start opens a pair, returns its closer and writes the stem. */
static const struct usdt *find_closer(const struct usdt *start, char stem[STEM_MAX])
{
	size_t len = strlen(start->name);
	const struct convention *own = NULL;
	const struct usdt *closer;

	while (len && !strchr("_-", start->name[len - 1]))
		len--;
	array_for_each(convention, conventions) {
		if (convention->opener && streq(start->name + len, convention->opener))
			own = convention;
	}
	if (!own || len >= STEM_MAX)
		return NULL;
	closer = find_sibling(start, len, own->closer);
	for (size_t i = 0; !closer && i < ARRAY_SIZE(conventions); i++)
		closer = find_sibling(start, len, conventions[i].closer);
	while (len && strchr("_-", start->name[len - 1]))
		len--;
	snprintf(stem, STEM_MAX, "%.*s", len ? (int)len : STEM_MAX,
		 len ? start->name : start->provider);
	return closer;
}

static int is_py_version(const struct symbol *symbol, void *data __maybe_unused)
{
	return streq(symbol->name, "Py_Version");
}

/*
 * Python 3.11, the first with Py_Version, skips function__entry for ordinary calls and still fires
 * function__return, so the spans that did pair would be wrong.
 */
static bool is_broken_pair(const struct usdt *start)
{
	return usdt_is(start, "python", "function__entry") &&
	       symbols_mentioning(start->binary, "Py_Version", is_py_version, NULL) > 0;
}

/* @taken holds the pairs of this file so far: a second site or opener of one adds nothing. */
static int pick_pair(struct probes *probes, const struct usdt *start, struct map *taken)
{
	char stem[STEM_MAX], qualified[2 * STEM_MAX];
	const struct usdt *end = find_closer(start, stem);
	const struct pattern *name;
	struct usdt pair = *start;
	struct seen_pair *seen;
	const char *label;

	if (!end || is_of_named_provider(start))
		return 0;
	snprintf(qualified, sizeof(qualified), "%s:%s", start->provider, stem);
	if (map_find(taken, qualified, strlen(qualified)))
		return 0;
	seen = map_ensure(&probes->pairs_seen, qualified, strlen(qualified), sizeof(*seen));
	if (!seen || !map_add(taken, qualified, strlen(qualified), 0))
		return fail_memory();
	seen->fires_by_default = known_fires_by_default(start);
	pair.name = stem;
	name = patterns_match(&options.stems, &pair);
	if (!name)
		return 0;
	if (is_broken_pair(start)) {
		if (name->provider && pattern_is_literal(name))
			return fail(ENOTSUP, BROKEN_PYTHON_PAIR);
		log_warn_once(BROKEN_PYTHON_PAIR);
		return 0;
	}
	label = name->provider && pattern_is_literal(name) ? qualified : stem;
	return add_pair(probes, start, end,
			(struct span_site){ kind_get(probes->kinds, qualified, label) });
}

static int pick_matching(struct probes *probes, struct binary *binary, bool is_end)
{
	const char *label =
		options.names.len ? options.names.items[0] : options.starts.items[0].text;
	struct span_site site = { .kind = kind_get(probes->kinds, label, label), .is_end = is_end };
	int err = site.kind ? 0 : -ENOMEM;

	vec_for_each(usdt, &binary->usdts) {
		if (!err && patterns_choose(is_end ? &options.ends : &options.starts, usdt))
			err = span_probe_add(probes->kinds, usdt, site);
	}
	return err;
}

int probes_pick(struct probes *probes, struct binary *binary)
{
	struct map taken = {};
	int err = 0;

	if (options.starts.len)
		return pick_matching(probes, binary, false) ?: pick_matching(probes, binary, true);
	array_for_each(named, named_providers)
		err = err ?: pick_named(probes, binary, named);
	vec_for_each(usdt, &binary->usdts)
		err = err ?: pick_pair(probes, usdt, &taken);
	map_free(&taken);
	return err;
}

/* The length of "provider:" in a key of pairs_seen. */
static size_t prefix_len(const char *qualified)
{
	return strcspn(qualified, ":") + 1;
}

/* Lists the pairs that fire by default, and only names a provider that has many. */
static void list_pairs(const struct probes *probes, struct buf *list)
{
	struct map counts = {}; /* size_t, by prefix */
	size_t listed = 0;

	map_for_each(struct seen_pair, pair, &probes->pairs_seen) {
		const char *name = map_key(pair, NULL);
		size_t *count = map_ensure(&counts, name, prefix_len(name), sizeof(*count));

		if (count)
			*count += pair->fires_by_default;
	}
	map_for_each(struct seen_pair, pair, &probes->pairs_seen) {
		const char *name = map_key(pair, NULL);
		const size_t *count = map_find(&counts, name, prefix_len(name));

		if (pair->fires_by_default && count && *count <= PAIRS_OF_PROVIDER_LISTED &&
		    listed++ < PAIRS_LISTED)
			buf_add_item(list, name);
	}
	map_for_each(size_t, count, &counts) {
		if (*count > PAIRS_OF_PROVIDER_LISTED && listed++ < PAIRS_LISTED) {
			buf_add_item(list, map_key(count, NULL));
			buf_printf(list, "* (%zu pairs)", *count);
		}
	}
	if (listed > PAIRS_LISTED)
		buf_printf(list, " and %zu more", listed - PAIRS_LISTED);
	map_free(&counts);
}

static int ask_for_name(const struct probes *probes)
{
	struct buf list = {};
	int err;

	list_pairs(probes, &list);
	err = list.len ?
		      fail_usage("no span is named; give one of %s", buf_str(&list)) :
		      fail_usage(
			      "no span is named, and no probe pair fires by default; see probelist");
	buf_free(&list);
	return err;
}

int probes_check_found(struct probes *probes)
{
	if (options.starts.len)
		return patterns_check(&options.starts) ?: patterns_check(&options.ends);
	if (probes->has_named_spans)
		return 0;
	if (!probes->pairs_seen.len)
		return fail(
			ENOENT,
			"there are no span probes and no probe pairs; see what probelist finds, or --wait for a library");
	if (!options.stems.len)
		return ask_for_name(probes);
	vec_for_each(name, &options.stems) {
		if (!name->matches)
			return fail(ENOENT,
				    "no span or probe pair is named '%s'; the nearest are %s",
				    name->text, nearest_list(&name->nearest));
	}
	return 0;
}
