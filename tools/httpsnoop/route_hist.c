// SPDX-License-Identifier: MIT
#include "route_hist.h"

#include "report/format.h"
#include "report/layout.h"
#include "report/totals.h"

enum {
	KEY_ROLE,
	KEY_METHOD,
	KEY_ROUTE,
	KEY_COUNT
};

static bool value_is(const struct value *value, const char *text)
{
	return value->kind == VALUE_TEXT &&
	       slice_is((struct slice){ value->text, value->len }, text);
}

/* Valid until the next call. */
static struct value fold(struct route_hists *hists, enum http_role role, struct slice route,
			 u64 hits)
{
	struct buf *folded = &hists->folded;

	folded->len = 0;
	if (route_fold(&hists->trees[role], folded, route, hits))
		return value_text(SERIES_OTHER);
	return value_bytes(folded->data, folded->len, false);
}

static void refold_series(struct route_hists *hists, enum http_role role, struct series *series)
{
	struct value key[KEY_COUNT];
	struct slice route = { series->key[KEY_ROUTE].text, series->key[KEY_ROUTE].len };
	struct series *heir;

	memcpy(key, series->key, sizeof(key));
	if (!value_is(&key[KEY_ROLE], http_role_name(role)) || !route.len ||
	    value_is(&key[KEY_ROUTE], SERIES_OTHER) ||
	    map_find(&hists->templates, route.data, route.len))
		return;
	key[KEY_ROUTE] = value_named("route", fold(hists, role, route, 0));
	heir = series_get(&hists->set, key, KEY_COUNT, series->metric);
	if (!heir || heir == series)
		return;
	if (hist_merge(&heir->hist, &series->hist))
		totals.lost += series->hist.count;
	hist_clear(&series->hist);
	map_remove(&hists->set.map, series);
}

/* Merging the routes below a folded segment can make a later segment fold in its turn. */
static void refold(struct route_hists *hists, enum http_role role, unsigned int folds_seen)
{
	while (folds_seen != hists->trees[role].folds) {
		folds_seen = hists->trees[role].folds;
		map_for_each(struct series, series, &hists->set.map)
			refold_series(hists, role, series);
	}
}

void route_hists_add(struct route_hists *hists, enum http_role role, struct value method,
		     struct slice route, bool is_template, u64 latency)
{
	unsigned int folds = hists->trees[role].folds;
	const struct value key[KEY_COUNT] = {
		value_named("role", value_text(http_role_name(role))),
		value_named("method", method),
		value_named("route", is_template ? value_bytes(route.data, route.len, false) :
						   fold(hists, role, route, 1)),
	};

	if (is_template)
		map_ensure(&hists->templates, route.data, route.len, 0);
	series_add(&hists->set, key, KEY_COUNT, latency);
	refold(hists, role, folds);
}

/* The role shows only where it is not the usual one. */
static void print_text(struct buf *out, const struct series *series)
{
	bool is_server = value_is(&series->key[KEY_ROLE], http_role_name(HTTP_SERVER));

	buf_printf(out, "\n@%s[", format_unit_name());
	series_put_key(out, series, is_server ? KEY_METHOD : KEY_ROLE);
	buf_puts(out, "]:\n");
	layout_log2(out, &series->hist, true);
}

int route_hists_report(struct route_hists *hists, const struct period *period)
{
	if (hists->left_out)
		log_warn("left out of the histograms: %llu request%s aborted or of unknown latency",
			 hists->left_out, plural(hists->left_out));
	hists->left_out = 0;
	return series_report(&hists->set, period, print_text);
}

void route_hists_free(struct route_hists *hists)
{
	series_set_free(&hists->set);
	array_for_each(tree, hists->trees)
		route_tree_free(tree);
	map_free(&hists->templates);
	buf_free(&hists->folded);
}
