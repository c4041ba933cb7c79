#!/usr/bin/env bats
# dbsnoop on PostgreSQL's own programs. Counts are checked against pg_stat_statements.

load ../lib/helpers
load ../lib/postgres

setup() {
	require_tracing
}

# One row for each turn of the script, and two for its pipeline.
write_scripts() {
	cd "$BATS_TEST_TMPDIR" || return
	cat >plain.sql <<-'END'
		\set id random(1, 7)
		SELECT n FROM items WHERE n <= :id;
		UPDATE items SET note = 'secret' WHERE n = :id;
	END
	printf '%s\n' '\startpipeline' 'INSERT INTO log VALUES (1);' 'DELETE FROM log;' '\endpipeline' >pipeline.sql
	sql 'CREATE TABLE items AS SELECT generate_series(1, 7) n, null note' 'CREATE TABLE log (n int)'
	reset_postgres_counts
}

@test "pgbench in its three modes and in a pipeline, in both roles, over unix, TCP and TLS" {
	local place places

	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
		-keyout - -out - 2>/dev/null >"$BATS_TEST_TMPDIR/pem"
	start_tls_postgres "$BATS_TEST_TMPDIR/pem"
	write_scripts
	places=("host=$PGHOST" 'host=127.0.0.1 sslmode=disable' 'host=127.0.0.1 sslmode=require')
	for place in "${places[@]}"; do
		reset_postgres_counts
		start_tool dbsnoop -p "$POSTGRES" --json
		run -0 --separate-stderr dbsnoop --json -o client.json -- sh -ec '
			for mode in simple extended prepared; do
				pgbench -n -M $mode -c 2 -t 53 -f plain.sql "$1"
			done
			pgbench -n -M prepared -t 101 -f pipeline.sql "$1"' - "$place"
		stop_tool
		assert_postgres_counts server
		assert_json 'of("query") | length' 838
		assert_json 'of("query") | map(.tls) | unique == [$place | endswith("require")]' true --arg place "$place"
		output=$(<client.json)
		assert_postgres_counts client
	done
}
