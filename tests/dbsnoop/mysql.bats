#!/usr/bin/env bats
# dbsnoop on MariaDB and its clients, with counts checked against the server's status counters.

load ../lib/helpers
load ../lib/mysql

DRIVERS=$ROOT/tests/fixtures/mysql
PEM=$BATS_FILE_TMPDIR/test.pem
LOOKUP='SELECT * FROM seq_1_to_3 WHERE seq < ? OR seq = ?'

setup_file() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
		-keyout - -out - 2>/dev/null >"$PEM"
}

setup() {
	require_tracing
	start_tls_mysql "$PEM"
	mysql_run 'CREATE TABLE items (id INT, name TEXT)'
}

# assert_queries ROLE TLS '{"STATEMENT: STATUS ROWS": COUNT, ...}'
assert_queries() {
	assert_json "of(\"query\") | map(select(.role == \"$1\")) |
		tally(\"\\(.statement): \\(.status) \\(.rows)\")" "$3"
	assert_json 'of("query") | map([.protocol, .tls, .outcome, .latency_ns > 0]) | unique' \
		"[[\"mysql\", $2, \"complete\", true]]"
}

assert_both_roles() {
	assert_queries client "$@"
	assert_queries server "$@"
}

# slap OPTION...: 4 connections share 404 lookups, while the server is traced.
slap() {
	trace_mysql -p "$MYSQL"
	mariadb-slap --no-defaults --create-schema=shop --concurrency=4 --number-of-queries=404 \
		--query="SELECT * FROM seq_1_to_3 WHERE seq < 9 OR seq = 'secret'" "$@"
	finish_mysql
	assert_mysql_counted .Com_select true
}

@test "a server's queries over a unix socket" {
	slap --socket="$MYSQL_SOCKET" --skip-ssl
	assert_queries server false "{\"$LOOKUP: ok 3\": 404}"
}

@test "a server's queries over TLS" {
	slap --host=127.0.0.1 --port="$MYSQL_PORT" --ssl
	assert_queries server true "{\"$LOOKUP: ok 3\": 404}"
}

@test "--why calls SLEEP() a sleep, though the server waits on a condition" {
	start_tool dbsnoop -p "$MYSQL" --json --why
	mysql_run 'DO SLEEP(0.5)'
	stop_tool
	assert_json 'of("cause") | map(select(.key.statement == "DO SLEEP(?)"))[0].part' '"sleep"'
}

@test "the command-line client, and --reveal" {
	run -1 --separate-stderr dbsnoop --json --reveal -- mariadb --no-defaults --skip-ssl \
		--socket="$MYSQL_SOCKET" --silent --password=secret shop \
		--execute="INSERT INTO items VALUES (1, 'a'), (2, 'b'); CREATE USER u IDENTIFIED BY 'secret'"
	refute_output --partial secret
	assert_json 'of("query") | map([.role, .statement, .status, .rows])' "[
		[\"client\", \"INSERT INTO items VALUES (1, 'a'), (2, 'b')\", \"ok\", 2],
		[\"client\", \"CREATE USER u IDENTIFIED BY ?\", \"1290\", null]]"
}

# pymysql plain|tls TLS: half of the work is on a connection that is older than the run.
pymysql() {
	local workload

	start_target "$PYTHON" "$DRIVERS/client.py" "$MYSQL_PORT" "$1"
	trace_mysql -p "$TARGET,$MYSQL"
	for workload in lookups infile reconnect lookups; do
		ask_target $workload
	done
	finish_mysql
	assert_both_roles "$2" "{\"$LOOKUP: ok 3\": 106,
		\"SELECT ?; DO ?; SELECT * FROM seq_1_to_1009: ok 1010\": 2,
		\"SELECT * FROM nothing: 1146 null\": 2,
		\"LOAD DATA LOCAL INFILE ? INTO TABLE items: ok 10007\": 1}"
	# Two of the queries have two SELECTs each.
	assert_mysql_counted '.Com_select - 2 + .Com_load' '.role == "client"'
}

@test "PyMySQL, joined late and early: several results, an error and LOCAL INFILE" {
	pymysql plain false
}

@test "the same over TLS" {
	pymysql tls true
}

@test "a row and a statement of more than 16 MB" {
	start_target "$PYTHON" "$DRIVERS/client.py" "$MYSQL_PORT" plain
	trace_mysql -p "$TARGET,$MYSQL" --buffer-size 128M
	ask_target large
	finish_mysql
	assert_both_roles false '{"SELECT REPEAT(?, ?): ok 1": 1, "SELECT LENGTH(?): ok 1": 1}'
}

@test "prepared statements: bulk, direct, cached metadata, cursors and long data" {
	start_target "$FIXTURES/mysql/statements" "$MYSQL_SOCKET"
	trace_mysql -p "$TARGET,$MYSQL"
	ask_target go
	finish_mysql
	assert_both_roles false "{\"(prepared statement $(said target ready)): ok 1\": 1,"'
		"INSERT INTO items (id) VALUES (?): ok 7": 1,
		"SELECT id FROM items WHERE id <= ?: ok 3": 11,
		"SELECT id FROM items WHERE id > ?: ok 5": 1,
		"SELECT * FROM items WHERE id <> ?: ok null": 1,
		"(fetch) SELECT * FROM items WHERE id <> ?: ok 3": 2,
		"(fetch) SELECT * FROM items WHERE id <> ?: ok 1": 1,
		"UPDATE items SET name = ?: ok 7": 1,
		"SELECT * FROM nothing: 1146 null": 1,
		"COM_PING: ok null": 1}'
	assert_mysql_counted '.Com_stmt_execute + .Com_stmt_fetch + .Com_admin_commands' \
		'.role == "client" and .status == "ok"'
}

has_lock_waiters() {
	[[ $(mysql_run "SELECT count(*) FROM information_schema.processlist WHERE state LIKE 'Waiting for table%'") == "$1" ]]
}

@test "queries that were stuck before the run are open and then end, and idle connections are not" {
	local connect=(mariadb --no-defaults --skip-ssl --unbuffered --silent shop)

	start holder "${connect[@]}" --socket="$MYSQL_SOCKET"
	ask holder "LOCK TABLE items WRITE; SELECT 'done';"
	start unix "${connect[@]}" --socket="$MYSQL_SOCKET" --execute='SELECT count(*) FROM items'
	start tcp "${connect[@]}" --host=127.0.0.1 --port="$MYSQL_PORT" --execute='DELETE FROM items'
	await has_lock_waiters 2
	start_tool dbsnoop -p "$MYSQL" --json
	await_line tool.out open_query 2
	tell holder 'UNLOCK TABLES; DO sleep(600);'
	await_line tool.out open_query 3
	await_line tool.out '"query"' 3
	stop_tool
	assert_json 'of("open_query") | map([.peer[:4], .statement]) | unique' \
		'[["127.", null], ["unix", null], ["unix", "DO sleep(?)"]]'
	assert_json summary.open 1
	assert_json 'of("query") | map(select(.statement == null) | [.peer[:4], .status, .rows, .latency_ns >= 1e9]) | sort' \
		'[["127.", "ok", 0, true], ["unix", "ok", 1, false]]'
	assert_nothing_lost
}

assert_one_warning_of_compression() {
	assert_json 'of("query")' '[]'
	assert_stderr_matches 'connections are compressed'
	# shellcheck disable=SC2154 # From stop_tool.
	assert_equal "$(grep -c compressed <<<"$stderr")" 1
}

@test "compression gets one warning, whether joined early or late" {
	local connect=(mariadb --no-defaults --socket="$MYSQL_SOCKET" --skip-ssl --compress --unbuffered)

	start target "${connect[@]}"
	tell target "SELECT 'ready';"
	await_line target.out '^ready'
	trace_mysql -p "$MYSQL"
	ask target "SELECT 'done' AS '';"
	finish_mysql
	assert_one_warning_of_compression

	trace_mysql -p "$MYSQL"
	"${connect[@]}" --execute='DO 1'
	"${connect[@]}" --execute='DO 2'
	finish_mysql
	assert_one_warning_of_compression
}
