#!/usr/bin/env bats
# dbsnoop on more of PostgreSQL's drivers. Counts are checked against pg_stat_statements.

load ../lib/helpers
load ../lib/postgres

CLIENTS=$ROOT/tests/fixtures/postgres

setup() {
	require_tracing
	cd "$BATS_TEST_TMPDIR" || return
	start_postgres_with_items
}

@test "lib/pq and JDBC, on connections from before the run and on new ones" {
	CGO_ENABLED=0 GOCACHE=$BUILD/go-cache GO111MODULE=off GOPATH=/usr/share/gocode go build -o go "$CLIENTS/pool.go"
	start_ready go ./go
	start_ready java java -XX:TieredStopAtLevel=1 -cp /usr/share/java/postgresql.jar "$CLIENTS/JdbcPool.java"
	check_postgres_driver go java
}

# Debian's package of it installs only beside Debian's own Node, so it comes from npm.
@test "Node's pg, over TLS" {
	npm install --silent --ignore-scripts --prefix . pg@8.13.1
	start_ready node env NODE_PATH="$PWD/node_modules" node "$CLIENTS/pool.js"
	check_postgres_driver node
	assert_json 'of("query") | all(.tls)'
}
