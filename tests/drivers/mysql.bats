#!/usr/bin/env bats
# dbsnoop on more of MariaDB's drivers. Counts are checked against the server's status counters.

load ../lib/helpers
load ../lib/mysql

@test "JDBC, joined late: a pipelined batch, with CLIENT_DEPRECATE_EOF" {
	require_tracing
	start_mysql
	mysql_run 'CREATE TABLE items (id INT, name TEXT)'
	start_target java -XX:TieredStopAtLevel=1 \
		-cp /usr/share/java/mariadb-java-client.jar "$ROOT/tests/fixtures/mysql/Batches.java" "$MYSQL_PORT"
	trace_mysql -p "$TARGET,$MYSQL"
	ask_target go
	await_line tool.out '"query"' 228
	finish_mysql
	assert_json 'of("query") | group_by(.role) | map(group_by(.statement) |
		map([.[0].statement, length, (map(.rows) | add)])) | [length, unique]' '[2, [[
		["INSERT INTO items VALUES (?, ?)", 101, 101],
		["SELECT * FROM items WHERE id < ?", 13, 78]]]]'
	assert_mysql_counted .Com_stmt_execute '.role == "client"'
}
