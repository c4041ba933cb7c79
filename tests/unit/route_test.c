// SPDX-License-Identifier: MIT
#include "unit.h"

#include <stdio.h>

#include "proto/http/route.h"
#include "traffic/breakdown.h"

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
		{ "/t/eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJib2IifQ.c2ln/x", "/t/:id/x" },
		{ "/bot123:TOKEN/getMe", "/:id/getMe" },
		{ "/bot123%3ATOKEN/getMe", "/:id/getMe" },
		{ "/services/T0A/B0B/abcdefgh", "/services/T0A/B0B/:id" },
		{ "/u/bob@example.com/x", "/u/:id/x" },
		{ "/u/bob%40example.com", "/u/:id" },
		{ "/cart;jsessionid=A1/7;v=2", "/cart/:id" },
		{ "http://bob:pw@host/a", "/a" },
		{ "http://bob:p/w@host/a", "/:id/a" },
		{ "bob:pw@host:443", ":id" },
		{ "/logo@2x.png" },
		{ "/npm/react@18.2.0/@types" },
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
		{ "/u/ann/", "/u/:name" },
		{ "/u/me;s=1/?x", "/u/me" },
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

	assert_true(route_fold(tree, &folded, slice_of_text(route), hits) >= 0);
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
	check_fold(&tree, "/u/w1/posts", 0, "/u/*/posts");
	check_fold(&tree, "/u/*/posts", 0, "/u/*/posts");
	check_fold(&tree, "/u/search/all", 0, "/u/search/all");
	check_fold(&tree, "/users/ann", 0, "/users/ann");
	assert_int_equal(tree.nodes.len, 8);
	route_tree_free(&tree);
}

static void add_junk(struct route_tree *tree, int count, u64 hits)
{
	static int serial;
	struct buf folded = {};
	char route[32];

	while (count--) {
		snprintf(route, sizeof(route), "/junk%d", serial++);
		route_fold(tree, &folded, slice_of_text(route), hits);
	}
	buf_free(&folded);
}

TEST(a_segment_unfolds_when_idle_and_is_slower_to_do_so_again)
{
	struct route_tree tree = {};

	add_junk(&tree, 100, 1);
	route_tree_age(&tree);
	check_fold(&tree, "/a", 0, "/*");
	route_tree_age(&tree);
	check_fold(&tree, "/a", 1, "/a");
	add_junk(&tree, 100, 1);
	route_tree_age(&tree);
	route_tree_age(&tree);
	check_fold(&tree, "/b", 0, "/*");
	route_tree_age(&tree);
	check_fold(&tree, "/b", 1, "/b");
	route_tree_free(&tree);
}

TEST(the_tree_is_bounded_and_still_takes_new_routes)
{
	struct route_tree tree = {};
	u64 seed = 1;

	for (int i = 0; i < 50000; i++) {
		u64 n = next_random(&seed);
		char route[32];

		snprintf(route, sizeof(route), "/a%llu/b%llu/c%llu", n & 31, n >> 8 & 31, n >> 59);
		check_fold(&tree, route, 1, route);
		assert_true(tree.nodes.len <= ROUTE_NODES_MAX);
	}
	add_junk(&tree, 50000, 1);
	assert_int_equal(tree.candidates.len, ROUTE_CANDIDATES_MAX);
	route_tree_free(&tree);
}

static const struct traffic_type requests = { .group.name = "method", .name.name = "route" };

static void count_route(struct breakdown *hists, const char *route, bool is_template)
{
	breakdown_add(hists, &(struct reading){ .group = value_text("GET"),
						.name = value_text(route),
						.is_final = is_template,
						.latency = value_duration(1) });
}

TEST(a_program_may_give_endless_templates)
{
	struct breakdown hists = { &requests };
	char route[32];

	for (int i = 0; i < 3 * SERIES_MAX; i++) {
		snprintf(route, sizeof(route), "/t%d", i);
		count_route(&hists, route, true);
	}
	breakdown_settle(&hists);
	assert_int_equal(hists.set.map.len, SERIES_MAX + 1);
	breakdown_free(&hists);
}

static void count_request(struct breakdown *hists, const char *method, const char *route)
{
	breakdown_add(hists, &(struct reading){ .group = value_text(method),
						.name = value_text(route),
						.latency = value_duration(1) });
}

static u64 count_of(struct breakdown *hists, const char *route)
{
	const struct value key[] = { value_text("server"), value_text("GET"), value_text(route) };
	const struct series *series = series_find(&hists->set, key, KEY_COUNT, &metric_latency);

	return series ? series->hist.count : 0;
}

struct junk {
	const char *method, *route; /* each may have a '#', which stands for a new number */
	int first, between;	    /* how many keys come before the busy routes, and among them */
	int hits;		    /* of each */
};

static const char *numbered(char text[32], const char *pattern, int number)
{
	size_t len = strcspn(pattern, "#");

	if (!pattern[len])
		return pattern;
	/* In base 32, as a path with a segment for each digit, if the pattern ends in "##". */
	if (pattern[len + 1])
		snprintf(text, 32, "/a%d/b%d/c%d", number % 32, number / 32 % 32, number / 1024);
	else
		snprintf(text, 32, "%.*s%d", (int)len, pattern, number);
	return text;
}

static u64 count_junk(struct breakdown *hists, const struct junk *junk, int keys)
{
	static int serial;
	char method[32], route[32];

	for (int i = 0; i < keys * junk->hits; i++) {
		serial += i % junk->hits == 0;
		count_request(hists, numbered(method, junk->method, serial),
			      numbered(route, junk->route, serial % 32768));
	}
	return (u64)keys * junk->hits;
}

TEST(busy_routes_have_exact_counts_whatever_the_junk)
{
	static const struct junk kinds[] = {
		{ "GET", "/j#", 70, 0, 1 },	 { "GET", "/j#", 0, 10, 1 },
		{ "GET", "/j#", 12000, 50, 1 },	 { "GET", "/j#", 3000, 1, 20 },
		{ "M#", "/login", 5000, 10, 1 }, { "M#", "/j#", 5000, 10, 1 },
		{ "GET", "##", 20000, 10, 1 },
	};

	array_for_each(junk, kinds) {
		struct breakdown hists = { &requests };
		u64 total = 4000 + count_junk(&hists, junk, junk->first);

		for (int i = 0; i < 2000; i++) {
			count_request(&hists, "GET", "/login");
			count_request(&hists, "GET", "/checkout");
			total += count_junk(&hists, junk, junk->between);
			assert_true(hists.set.map.len <= 2UL * SERIES_MAX);
		}
		total += count_junk(&hists, junk, junk->first);
		breakdown_settle(&hists);
		assert_int_equal(count_of(&hists, "/login"), 2000);
		assert_int_equal(count_of(&hists, "/checkout"), 2000);
		map_for_each(struct series, series, &hists.set.map)
			total -= tally_of(series)->count;
		assert_int_equal(total, 0);
		breakdown_free(&hists);
	}
}

TEST(an_unknown_route_stays_unknown)
{
	struct breakdown hists = { &requests };
	const struct series *first;

	count_route(&hists, NULL, false);
	count_route(&hists, "/a", false);
	count_route(&hists, NULL, false);
	breakdown_settle(&hists);
	first = map_oldest(&hists.set.map);
	assert_int_equal(first->key[KEY_NAME].kind, VALUE_UNKNOWN);
	assert_int_equal(first->hist.count, 2);
	breakdown_free(&hists);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ids_fold_and_words_stay),
		cmocka_unit_test(the_first_matching_template_wins),
		cmocka_unit_test(a_segment_with_too_many_values_folds),
		cmocka_unit_test(a_segment_unfolds_when_idle_and_is_slower_to_do_so_again),
		cmocka_unit_test(the_tree_is_bounded_and_still_takes_new_routes),
		cmocka_unit_test(busy_routes_have_exact_counts_whatever_the_junk),
		cmocka_unit_test(a_program_may_give_endless_templates),
		cmocka_unit_test(an_unknown_route_stays_unknown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
