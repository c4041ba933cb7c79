#!/usr/bin/env bats
# dbsnoop on PostgreSQL and its real clients. Counts are checked against pg_stat_statements.

load ../lib/helpers
load ../lib/postgres

CLIENTS=$ROOT/tests/fixtures/postgres

setup() {
	require_tracing
	cd "$BATS_TEST_TMPDIR" || return
	start_postgres_with_items
	sql 'CREATE TABLE log (n int)'
}

# After SIGTERM, the server would wait for its clients.
teardown() {
	[[ ! ${POSTGRES:-} ]] || kill -INT "$POSTGRES" || true
	clean_up
}

# trace_both_roles COMMAND [OPTION...]: runs a shell command, and traces it and the server.
trace_both_roles() {
	start_target bash -ec 'echo ready; read -r; eval "$1" >client.log; echo done; read -r' - "$1"
	start_tool dbsnoop -p "$POSTGRES,$TARGET" --json "${@:2}"
	ask_target go
	await has_no_backends
	stop_tool
}

# assert_rows LINES: in each role, the queries are these, as "STATUS ROWS STATEMENT".
assert_rows() {
	local role

	for role in client server; do
		assert_equal "$(json 'of("query")[] | select(.role == $role and (.statement | test("pg_stat_activity") | not)) |
			"\(.status // .outcome) \(.rows // "-") \(.statement)"' --raw-output --arg role $role)" "$1"
	done
	assert_nothing_lost
}

# Each pgbench connects and then waits for a line of input, so that those with TLS can be started
# before the run: a new process may finish before it has its probes.
@test "pgbench in its three modes and in a pipeline, over unix, TCP and TLS" {
	local run runs=({simple,extended,prepared}\ -fplain.sql 'prepared -fpipeline.sql') pids=

	cat >plain.sql <<-'END'
		\if :waits
			\shell echo ready; head -n 1
			\set waits 0
		\endif
		\set id random(1, 7)
		SELECT n FROM items WHERE n <= :id;
		UPDATE items SET note = 'secret' WHERE n = :id;
	END
	head -n 4 plain.sql >pipeline.sql
	printf '%s\n' '\startpipeline' 'INSERT INTO log VALUES (1);' 'DELETE FROM log;' '\endpipeline' >>pipeline.sql
	printf "pgbench -n -t 23 -D waits=0 -M %s\n" "${runs[@]}" >all.sh
	for run in "${!runs[@]}"; do
		start_ready "tls$run" sh -c "exec pgbench -h 127.0.0.1 -n -t 23 -D waits=1 -M ${runs[run]}"
		pids+=,${PID[tls$run]}
	done
	start_target sh -ec 'echo ready; read -r _; sh -e all.sh; PGHOST=127.0.0.1 PGSSLMODE=disable sh -e all.sh; echo done'
	reset_postgres_counts
	start_tool dbsnoop -p "$POSTGRES,$TARGET$pids" --json
	ask_target go
	for run in "${!runs[@]}"; do
		tell "tls$run" go
		collect "tls$run"
		assert_success
	done
	await has_no_backends
	stop_tool
	assert_postgres_counts client
	assert_postgres_counts server
	assert_json 'of("query") | tally([.role, .tls, (.peer | test("^127"))] | join(" "))' '{
		"client false false": 184, "client false true": 184, "client true true": 184,
		"server false false": 184, "server false true": 184, "server true true": 184}'
}

@test "psycopg, on connections from before the run and on new ones" {
	start_ready python "$PYTHON" "$CLIENTS/pool.py"
	check_postgres_driver python
}

has_lock_waiters() {
	[[ $(sql 'SELECT count(*) FROM pg_locks WHERE NOT granted') == "$1" ]]
}

@test "queries that were stuck before the run are open and then end, and idle connections are not" {
	local name

	start_ready holder psql -XAtq -c 'BEGIN' -c 'LOCK items' -c "SELECT 'ready'" -f -
	start_ready idle psql -XAtq -h 127.0.0.1 -c "SELECT 'ready'" -f -
	start unix psql -Xc 'TABLE items' -f -
	start tcp env PGSSLMODE=disable psql -Xh 127.0.0.1 -c 'TABLE items' -f -
	start tls psql -Xh 127.0.0.1 -c 'TABLE items' -f -
	await has_lock_waiters 3
	start_tool dbsnoop -p "$POSTGRES" --json
	await_line tool.out open_query 3
	tell holder 'COMMIT;'
	for name in unix tcp tls; do await_line $name.out '7 rows'; done
	await_line tool.out '"query"' 4
	stop_tool
	assert_json 'of("open_query") | map([.peer[:4], .statement]) | sort' \
		'[["127.", null], ["127.", null], ["unix", null]]'
	assert_json 'of("query") | map(select(.statement != "COMMIT") | [.peer[:4], .tls, .status, .rows, .latency_ns >= 1e9]) | sort' \
		'[["127.", false, "ok", 7, true], ["127.", true, "ok", 7, true], ["unix", false, "ok", 7, false]]'
	assert_nothing_lost
}

@test "--why blames a lock for the time that a query waited for a table" {
	start_ready holder psql -XAtq -c 'BEGIN' -c 'LOCK items' -c "SELECT 'ready'" -f -
	start_ready waiter psql -XAtq -c "SELECT 'ready'" -f -
	start_tool dbsnoop -p "$POSTGRES" --json --why --slower 1s
	tell waiter 'TABLE items;'
	await_line tool.out open_query
	tell holder 'COMMIT;'
	await_line tool.out '"query".*TABLE items'
	stop_tool
	assert_json 'of("query") | map(select(.statement == "TABLE items") |
		[(.parts_ns | add) == .latency_ns, (.parts_ns | to_entries | max_by(.value).key)])' '[[true, "lock"]]'
	assert_json 'of("cause") | map(select(.key.statement == "TABLE items"))[0] | [.part, .operations]' '["lock", 1]'
}

@test "several statements, COPY, notices, errors, cancellation and large messages" {
	sql 'CREATE TABLE checked_at_commit (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)'
	cat >script.sql <<-'END'
		SELECT 'secret\', E'\'secret', $a$secret$a$ /* secret */ \; SELECT n FROM items WHERE n IN (1, 2, 3);
		COPY items FROM STDIN;
		8	secret
		\.
		COPY items TO STDOUT;
		DO $$ BEGIN RAISE NOTICE 'secret'; END $$;
		SELECT 'secret'::int;
		SET standard_conforming_strings = off;
		SELECT 'secret\' secret', n FROM items;
		SELECT repeat('secret', 100000) FROM items;
		SELECT generate_series(1, 50021);
	END
	trace_both_roles "psql -Xf script.sql; $PYTHON $CLIENTS/features.py"
	refute_output --partial secret
	assert_rows "$(
		cat <<-'END'
			ok 4 SELECT ?, ?, ? ; SELECT n FROM items WHERE n IN (?)
			ok 1 COPY items FROM STDIN
			ok 8 COPY items TO STDOUT
			ok - DO ?
			22P02 - SELECT ?::int
			ok - SET standard_conforming_strings = off
			ok 8 SELECT ?, n FROM items
			ok 8 SELECT repeat(?, ?) FROM items
			ok 50021 SELECT generate_series(?, ?)
			ok 1 INSERT INTO log VALUES (?)
			42P01 - INSERT INTO missing VALUES (?)
			aborted - DELETE FROM log WHERE n = ?
			ok 3 COPY log FROM STDIN
			23505 - INSERT INTO checked_at_commit VALUES (?)
			ok 1 SELECT length(?)
			42601 - SELEKT ?
			57014 - SELECT pg_sleep(?)
			57P01 - SELECT pg_terminate_backend(pg_backend_pid())
		END
	)"
}

@test "--reveal shows literals, but no password" {
	sql "CREATE ROLE guest LOGIN PASSWORD 'secret'"
	sed -i '1i local all guest password' "$PGHOST/pg_hba.conf"
	sql 'SELECT pg_reload_conf()'
	await eval '! psql -Xw -U guest -c "" 2>/dev/null'
	trace_both_roles "PGPASSWORD=secret psql -X -U guest -c \"SELECT 'shown'\" -c \"ALTER ROLE guest PASSWORD 'secret'\"" --reveal
	refute_output --partial secret
	assert_rows "ok 1 SELECT 'shown'"$'\n''ok - ALTER ROLE guest PASSWORD ?'
}
