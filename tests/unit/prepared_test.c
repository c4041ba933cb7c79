// SPDX-License-Identifier: MIT
/* The tables of prepared statements: what they remember, and what they forget at their limits. */
#include <stdlib.h>

#include "proto/db/prepared.h"
#include "unit.h"

/* Its statement is the number @text, padded to @len, and is cut if that number is odd. */
static void add(struct prepared_table *table, int id, int text, int len)
{
	struct query query = { .statement_cut = text & 1 };

	buf_printf(&query.statement, "%*d", len, text);
	prepared_add(table, &id, sizeof(id), &query);
	buf_free(&query.statement);
}

/* Returns -1 if @id is unknown. */
static long text_of(struct prepared_table *table, int id)
{
	struct query query = {};
	long text = -1;

	if (prepared_describe(table, &id, sizeof(id), &query)) {
		text = strtol(buf_str(&query.statement), NULL, 10);
		assert_int_equal(query.statement_cut, text & 1);
	}
	buf_free(&query.statement);
	return text;
}

TEST(each_connection_has_its_own_names)
{
	struct prepared_table one = {}, other = {};

	add(&one, 1, 10, 0);
	add(&one, 2, 11, 0);
	add(&other, 1, 11, 0);
	add(&one, 1, 12, 0);
	prepared_remove(&one, &(int){ 2 }, sizeof(int));
	assert_int_equal(text_of(&one, 1), 12);
	assert_int_equal(text_of(&one, 2), -1);
	prepared_free(&one);
	assert_int_equal(text_of(&one, 1), -1);
	assert_int_equal(text_of(&other, 1), 11);
	prepared_free(&other);
}

TEST(a_full_table_forgets_the_least_recently_used)
{
	struct prepared_table table = {};

	for (int id = 0; id <= PREPARED_MAX; id++) {
		add(&table, id, id, 0);
		assert_int_equal(text_of(&table, 0), 0);
	}
	assert_int_equal(text_of(&table, 1), -1);
	assert_int_equal(text_of(&table, 2), 2);
	prepared_free(&table);
}

TEST(equal_texts_count_once_against_the_budget)
{
	static struct prepared_table tables[PREPARED_BYTES / STATEMENT_MAX + 1];

	for (int are_distinct = 0; are_distinct < 2; are_distinct++) {
		array_for_each(table, tables)
			add(table, 0, are_distinct * (int)(table - tables), STATEMENT_MAX);
		assert_int_equal(text_of(&tables[0], 0), are_distinct ? -1 : 0);
		assert_int_equal(text_of(&tables[1000], 0), are_distinct * 1000);
		array_for_each(table, tables)
			prepared_free(table);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_connection_has_its_own_names),
		cmocka_unit_test(a_full_table_forgets_the_least_recently_used),
		cmocka_unit_test(equal_texts_count_once_against_the_budget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
