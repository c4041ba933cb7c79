// SPDX-License-Identifier: MIT
#include "unit.h"

#include <stdio.h>

#include "httpsnoop/route_hist.h"

static struct slice slice_of_text(const char *text)
{
	return (struct slice){ text, strlen(text) };
}

static void check_routes(const char *const cases[][2], size_t count, const strings_t *templates)
{
	for (size_t i = 0; i < count; i++) {
		struct buf route = {};

		route_of(&route, slice_of_text(cases[i][0]), templates);
		assert_string_equal(buf_str(&route), cases[i][1] ?: cases[i][0]);
		buf_free(&route);
	}
}

TEST(ids_fold_and_words_stay)
{
	static const char *const cases[][2] = {
		{ "/users/7/posts/42?page=3", "/users/:id/posts/:id" },
		{ "/o/123e4567-e89b-12d3-a456-426614174000/", "/o/:id/" },
		{ "/commit/9fceb02d#top", "/commit/:id" },
		{ "/day/2024-01-31", "/day/:id" },
		{ "/e/01ARZ3NDEKTSV4RRFFQ69G5FAV", "/e/:id" },
		{ "http://host:80/a/1?u=http://b/c", "/a/:id" },
		{ "http://host?a/b", "/" },
		{ "/" },
		{ "//a//" },
		{ "/route1" },
		{ "/v2/items" },
		{ "/api/1.0/hello.world" },
		{ "/oauth2-authorization-v2" },
		{ "/deadbeef/-" },
		{ "*" },
		{ "host:443" },
		{ "" },
	};

	check_routes(cases, ARRAY_SIZE(cases), &(strings_t){});
}

TEST(the_first_matching_template_wins)
{
	static const char *templates[] = { "/u/me", "/u/:name", "/r/{repo}/*/x", "/static/**" };
	static const char *const cases[][2] = {
		{ "/u/me?x", "/u/me" },
		{ "/u/ann", "/u/:name" },
		{ "/r/a/b/x", "/r/{repo}/*/x" },
		{ "/static/a/b.css", "/static/**" },
		{ "/static", "/static/**" },
		{ "/u/ann/7", "/u/ann/:id" },
		{ "/u/" },
		{ "/u" },
		{ "/U/me" },
		{ "/statically" },
	};

	check_routes(cases, ARRAY_SIZE(cases), &(strings_t){ templates, ARRAY_SIZE(templates) });
}

static void check_fold(struct route_tree *tree, const char *route, u64 hits, const char *expected)
{
	struct buf folded = {};

	assert_int_equal(route_fold(tree, &folded, slice_of_text(route), hits), 0);
	assert_string_equal(buf_str(&folded), expected);
	buf_free(&folded);
}

TEST(a_segment_with_too_many_values_folds)
{
	struct route_tree tree = {};
	char route[32];

	check_fold(&tree, "/u/search/all", 100, "/u/search/all");
	check_fold(&tree, "/users/ann", 1, "/users/ann");
	for (int i = 1; i < 500; i++) {
		snprintf(route, sizeof(route), "/u/w%d/posts", i);
		check_fold(&tree, route, 1, i < ROUTE_FANOUT_MAX ? route : "/u/*/posts");
	}
	assert_int_equal(tree.folds, 1);
	check_fold(&tree, "/u/w1/posts", 0, "/u/*/posts");
	check_fold(&tree, "/u/*/posts", 0, "/u/*/posts");
	check_fold(&tree, "/u/search/all", 0, "/u/search/all");
	check_fold(&tree, "/users/ann", 0, "/users/ann");
	assert_int_equal(tree.nodes.len, 8);
	route_tree_free(&tree);
}

TEST(the_tree_is_bounded)
{
	struct route_tree tree = {};
	struct buf folded = {};
	u64 seed = 1, refused = 0;

	for (int i = 0; i < 50000; i++) {
		u64 n = next_random(&seed);
		char route[32];

		snprintf(route, sizeof(route), "/a%llu/b%llu/c%llu", n & 31, n >> 8 & 31, n >> 59);
		folded.len = 0;
		refused += route_fold(&tree, &folded, slice_of_text(route), 1) == -ENOSPC;
	}
	assert_int_equal(tree.nodes.len, ROUTE_NODES_MAX);
	assert_true(refused > 0);
	buf_free(&folded);
	route_tree_free(&tree);
}

static void count_route(struct route_hists *hists, const char *route, bool is_template)
{
	route_hists_add(hists, &(struct route_sample){ .method = value_text("GET"),
						       .route = value_text(route),
						       .is_template = is_template,
						       .latency = value_duration(1) });
}

TEST(a_program_may_give_endless_templates)
{
	struct route_hists hists = {};
	char route[32];

	for (int i = 0; i < 3 * SERIES_MAX; i++) {
		snprintf(route, sizeof(route), "/t%d", i);
		count_route(&hists, route, true);
	}
	assert_int_equal(hists.templates.len, SERIES_MAX);
	route_hists_free(&hists);
}

TEST(an_unknown_route_stays_unknown)
{
	struct route_hists hists = {};
	const struct series *first;

	count_route(&hists, NULL, false);
	count_route(&hists, "/a", false);
	count_route(&hists, NULL, false);
	first = map_oldest(&hists.set.map);
	assert_int_equal(first->key[KEY_ROUTE].kind, VALUE_UNKNOWN);
	assert_int_equal(first->hist.count, 2);
	route_hists_free(&hists);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ids_fold_and_words_stay),
		cmocka_unit_test(the_first_matching_template_wins),
		cmocka_unit_test(a_segment_with_too_many_values_folds),
		cmocka_unit_test(the_tree_is_bounded),
		cmocka_unit_test(a_program_may_give_endless_templates),
		cmocka_unit_test(an_unknown_route_stays_unknown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
