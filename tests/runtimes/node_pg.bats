#!/usr/bin/env bats
# dbsnoop on Node's PostgreSQL driver. Debian's package of it installs only beside Debian's own Node,
# so it comes from npm. Only scripts/test-runtimes runs this.

load ../lib/helpers
load ../lib/postgres

@test "node: pg's queries over TLS are those that the server counts" {
	require_tracing
	npm install --silent --ignore-scripts --prefix "$BATS_TEST_TMPDIR" pg@8.13.1
	start_postgres_with_items
	start_ready node env NODE_PATH="$BATS_TEST_TMPDIR/node_modules" node "$ROOT/tests/fixtures/postgres/pool.js"
	check_postgres_driver node
	assert_json 'of("query") | all(.tls)'
}
