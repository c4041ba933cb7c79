// SPDX-License-Identifier: MIT
/* The SQL lexer: examples in each dialect, and random statements whose literals must not show. */
#include "proto/db/sql.h"
#include "unit.h"

#define ROUNDS 20000

static struct {
	enum sql_dialect dialect;
	enum sql_backslash backslash;
	bool reveals;
} mode;
static u64 seed;

static void use(enum sql_dialect dialect, enum sql_backslash backslash, bool reveals)
{
	mode = (typeof(mode)){ dialect, backslash, reveals };
}

/* Feeds @text in two parts, of which the second may be a gap. A cut shows as "~". */
static struct buf normalise(struct slice text, size_t split, bool has_gap)
{
	struct sql_lexer lexer;

	sql_begin(&lexer, mode.dialect, mode.backslash, mode.reveals);
	sql_feed(&lexer, (struct slice){ text.data, split });
	sql_feed(&lexer, (struct slice){ has_gap ? NULL : text.data + split, text.len - split });
	sql_end(&lexer);
	assert_true(lexer.text.len <= STATEMENT_MAX);
	buf_puts(&lexer.text, lexer.is_cut ? "~" : "");
	return lexer.text;
}

static void check(const char *text, const char *expected)
{
	size_t len = strlen(text);

	for (size_t split = 0; split <= len; split += 1 + len / 256) {
		struct buf result = normalise((struct slice){ text, len }, split, false);

		assert_buf(&result, expected ?: text);
	}
}

TEST(what_the_dialects_share)
{
	for (enum sql_dialect dialect = SQL_POSTGRES; dialect <= SQL_MYSQL; dialect++) {
		use(dialect, SQL_BACKSLASH_UNKNOWN, false);
		check("", "");
		check("  SELECT\n\ta1, t.*  FROM t2 ; ", "SELECT a1, t.* FROM t2");
		check("BEGIN; SELECT 1;COMMIT;", "BEGIN; SELECT ?;COMMIT");
		check("SELECT 'it''s', '', X'1f', b'01', N'é'", "SELECT ?, ?, ?, ?, ?");
		check("SELECT -1, +.5, 1.e-3, 2E+10, 0x1F, 1_000", "SELECT ?, ?, ?, ?, ?, ?");
		check("SET a = a + -5, b = b-1, c = (d) - 2, e=-f",
		      "SET a = a + ?, b = b-?, c = (d) - ?, e=-f");
		check("SELECT 0x1e-- note\n, 0xe+a", "SELECT ? , ?+a");
		check("SET a = TRUE, b=false, c = NULL", "SET a = ?, b=?, c = ?");
		check("WHERE a IS NULL AND b IS NOT TRUE AND c IS NOT NULL", NULL);
		check("SELECT/* 'a */1 -- b'\n/***/ /*/ c */, date'2020-01-01'",
		      "SELECT ? , date?");
		check("SELECT 'open", "SELECT ?");
		check("SELECT 1 /* open", "SELECT ?");
		check("WHERE name = 'O'Brien' AND a = 'b'", "WHERE name = ?~");
		check("SELECT \x01 a", "SELECT~");
	}
}

TEST(lists_are_folded)
{
	use(SQL_POSTGRES, SQL_BACKSLASH_PLAIN, false);
	check("a IN (1) OR b in(1,-2, 'c', NULL)", "a IN (?) OR b in(?)");
	check("a IN ($1::int, $2::int) LIMIT 1, 2", "a IN (?::int) LIMIT ?, ?");
	check("(a, b) IN ((1, 2), (3,4))", "(a, b) IN ((?, ?))");
	check("a IN (1, 2 + b, c)", "a IN (?, ? + b, c)");
	check("a IN (SELECT 1, 2, 3, f(4, 5))", "a IN (SELECT ?, ?, ?, f(?, ?))");
	check("ARRAY[1, 2], ARRAY[[1,2],[3,4]], a[1]", "ARRAY[?], ARRAY[[?]], a[?]");
	check("VALUES (1, now()), (2, now()),(3,now()) RETURNING (a), (a)",
	      "VALUES (?, now()) RETURNING (a), (a)");
	check("VALUES (1, DEFAULT), (2, 3), (4, 5)", "VALUES (?, DEFAULT), (?, ?)");
	check("a IN (VALUES (1), (2))", "a IN (VALUES (?))");
	check("VALUES ROW(1), ROW(2)", "VALUES ROW(?)");
	check(")) ((((((((( a IN (1, 2)", ")) ((((((((( a IN (?, ?)");
}

TEST(postgres_quoting)
{
	use(SQL_POSTGRES, SQL_BACKSLASH_PLAIN, false);
	check("SELECT $$a'b$$, $x$ $$ $y$ $x $$x$, $12, a$b$ FROM t",
	      "SELECT ?, ?, ?, a$b$ FROM t");
	check("SELECT 'a\\', E'b\\'c\\\\', U&'d\\0061', menu&'e'", "SELECT ?, ?, ?, menu&?");
	check("SELECT E'a'\n'b\\'c', 'd'", "SELECT ? ?~");
	check("SELECT \"a\"\"1 -- b\", c # 1, d ? 'e'", "SELECT \"a\"\"1 -- b\", c # ?, d ? ?");
	check("SELECT \"a, 'b'", "SELECT \"a,~");
	check("SELECT /* a /* b */ c */ 1 --d\r, 2", "SELECT ? , ?");
	check("SELECT $a b", "SELECT ?~");
	check("SELECT a AS$$b$$", "SELECT a~");
}

TEST(mysql_quoting)
{
	use(SQL_MYSQL, SQL_BACKSLASH_ESCAPES, false);
	check("SELECT 'a\\'b', \"c'\"\"d\", `e``1`, _utf8'f', ?", "SELECT ?, ?, `e``1`, _utf8?, ?");
	check("SELECT 1 # a\r b\n, 2--3, a---- b\n/* /* */ c", "SELECT ? , ?-?, a-- c");
	check("/*!40101 SET a = 'b' */ /*M!100100 , c = 1*/ /*M d */", "SET a = ? , c = ?");
	check("/*!99999 'a*/ 'b'", "?~");
	check("a IN (?, ?, ?) AND $b = $$c$$", "a IN (?) AND $b =~");
	check("SET sql_mode = ''; SELECT 'a\\', 'b'", "SET sql_mode = ?; SELECT ?~");
	check("SELECT '\x95\\', 'b'", "SELECT ?~");
	use(SQL_MYSQL, SQL_BACKSLASH_PLAIN, false);
	check("SELECT 'a\\', e'b\\', c", "SELECT ?, e?, c");
}

TEST(a_backslash_of_unknown_meaning_cuts_only_before_a_quote)
{
	use(SQL_MYSQL, SQL_BACKSLASH_UNKNOWN, false);
	check("SELECT 'a\\n\\\\', b", "SELECT ?, b");
	check("SELECT 'a\\', ' b ', c", "SELECT ?~");
}

TEST(long_statements)
{
	struct buf text = {}, result;

	use(SQL_POSTGRES, SQL_BACKSLASH_PLAIN, false);
	buf_puts(&text, "INSERT INTO t VALUES (0, '')");
	for (int i = 0; i < 2000; i++)
		buf_printf(&text, ", (%d, 'row')", i);
	buf_puts(&text, " RETURNING id");
	check(buf_str(&text), "INSERT INTO t VALUES (?, ?) RETURNING id");
	for (int i = 0; i < 2000; i++)
		buf_puts(&text, ", é");
	for (int reveals = 0; reveals < 2; reveals++) {
		mode.reveals = reveals;
		result = normalise(slice_of(&text), 100, false);
		assert_in_range(result.len, STATEMENT_MAX, STATEMENT_MAX + 1);
		assert_true(ends_with(buf_str(&result), "~"));
		buf_free(&result);
	}
	buf_free(&text);
}

TEST(revealing_shows_all_but_passwords)
{
	use(SQL_POSTGRES, SQL_BACKSLASH_UNKNOWN, true);
	check("SELECT  'a\\', 1 /* b */;", NULL);
	check("SELECT password, \"password\" FROM t WHERE a = 'my password'", NULL);
	check("ALTER ROLE a PASSWORD 'b'", "ALTER ROLE a PASSWORD ?");
	check("ALTER ROLE a password/**/$$b$$", "ALTER ROLE a password ?");
	check("SELECT 'a\\'; ALTER ROLE a PASSWORD'b'", "SELECT ?~");
	check("DO $$ BEGIN CREATE ROLE a PASSWORD 'b'; END $$", "DO ?");
	check("SELECT dblink('host=a password=b', 'c')", "SELECT dblink(?, ?)");
	check("CONNECTION 'postgres://a:b@c'", "CONNECTION ?");
	check("UPDATE t SET \"password\" = 'b'", "UPDATE t SET \"password\" = ?");
	check("INSERT INTO t (password, a) VALUES ('b', 1)",
	      "INSERT INTO t (password, a) VALUES (?, ?)");
	check("INSERT INTO t (a) VALUES ('b')", NULL);
	check("WHERE password LIKE 'b'", "WHERE password LIKE ?");
	check("SET a = '{\"password\": \"b\"}'", "SET a = ?");
	check("SELECT crypt('b', a)", "SELECT crypt(?, a)");
	use(SQL_MYSQL, SQL_BACKSLASH_ESCAPES, true);
	check("WHERE `password`<>'b'", "WHERE `password`<>?");
	check("CREATE USER 'a' IDENTIFIED\nBY 'b'", "CREATE USER ? IDENTIFIED BY ?");
	check("SET PASSWORD FOR a = 'b'", "SET PASSWORD FOR a = ?");
	check("CHANGE MASTER TO MASTER_PASSWORD=\"b\"", "CHANGE MASTER TO MASTER_PASSWORD=?");
}

#define PICK(...)                                                     \
	({                                                            \
		static const char *const choices[] = { __VA_ARGS__ }; \
		choices[next_random(&seed) % ARRAY_SIZE(choices)];    \
	})

/* Only literals and comments have a Z or a 7. Whatever is in @forbidden is left out of them. */
static void add_secret(struct buf *text, const char *open, const char *forbidden, bool escapes,
		       const char *close)
{
	buf_puts(text, open);
	for (u64 n = next_random(&seed) % 8; n; n--) {
		const char *part = PICK("Z", " Z ", "7", "'", "\"", "`", "\\", "$", "$$", "--", "#",
					"/*", "*/", "\n", "é", ",", ")", ";");

		if (strpbrk(part, forbidden))
			continue;
		if (escapes && (streq(part, "\\") || (streq(part, close) && n & 1)))
			buf_putc(text, '\\');
		else if (streq(part, close))
			buf_puts(text, part);
		buf_puts(text, part);
	}
	buf_puts(text, close);
}

static void add_token(struct buf *text, bool escapes)
{
	bool is_mysql = mode.dialect == SQL_MYSQL;

	switch (next_random(&seed) % 9) {
	case 0:
	case 1:
		add_secret(text, PICK("'", " N'"), "", escapes, "'");
		break;
	case 2:
		add_secret(text, is_mysql ? "\"" : " E'", "", escapes || !is_mysql,
			   is_mysql ? "\"" : "'");
		break;
	case 3:
		add_secret(text, is_mysql ? "#" : " $q$", is_mysql ? "\n" : "", false,
			   is_mysql ? "\n" : "$q$");
		break;
	case 4:
		add_secret(text, "-- ", "\n", false, "\n");
		break;
	case 5:
		add_secret(text, is_mysql ? "/* /*Z" : "/*/*Z*/Z", "*", false, "*/");
		break;
	case 6:
		buf_puts(text, PICK(" 7", "-7.7", " .7e-7", " 0x7e"));
		break;
	default:
		buf_puts(text, PICK("a", " IN (", " VALUES (", "),(", " ARRAY[", "]", " NULL"));
	}
	buf_puts(text, PICK(",", " =", ")", "+", " , "));
}

TEST(no_literal_survives)
{
	unsigned int whole = 0;

	for (int round = 0; round < ROUNDS; round++) {
		bool escapes = round & 1, is_known = round & 2;
		struct buf text = {}, result;
		size_t split;

		use(round & 4 ? SQL_MYSQL : SQL_POSTGRES,
		    !is_known ? SQL_BACKSLASH_UNKNOWN :
		    escapes   ? SQL_BACKSLASH_ESCAPES :
				SQL_BACKSLASH_PLAIN,
		    false);
		for (u64 n = next_random(&seed) % 12; n; n--)
			add_token(&text, escapes);
		buf_puts(&text, " end");
		split = next_random(&seed) % text.len;
		for (int has_gap = 0; has_gap < 2; has_gap++) {
			result = normalise(slice_of(&text), split, has_gap);
			if (strpbrk(buf_str(&result), "Z7") ||
			    !(ends_with(result.data, "~") || ends_with(result.data, "end")))
				assert_string_equal(result.data, buf_str(&text));
			whole += ends_with(result.data, "end");
			buf_free(&result);
		}
		buf_free(&text);
	}
	assert_in_range(whole, ROUNDS * 3 / 4, ROUNDS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_the_dialects_share),
		cmocka_unit_test(lists_are_folded),
		cmocka_unit_test(postgres_quoting),
		cmocka_unit_test(mysql_quoting),
		cmocka_unit_test(a_backslash_of_unknown_meaning_cuts_only_before_a_quote),
		cmocka_unit_test(long_statements),
		cmocka_unit_test(revealing_shows_all_but_passwords),
		cmocka_unit_test(no_literal_survives),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
