# Starts a PostgreSQL server that counts its statements, and reads that count. Load helpers.bash first.

# shellcheck disable=SC2034,SC2154 # The variables are for the tests, or from helpers.bash.

# start_tcp_postgres [OPTION...]: as start_postgres, but the server also listens on $PGPORT of
# 127.0.0.1, and has pg_stat_statements. Clients use the unix socket unless they are given a host.
start_tcp_postgres() {
	local port

	port=$(free_port)
	start_postgres -h 127.0.0.1 -p "$port" -c shared_preload_libraries=pg_stat_statements "$@"
	PGPORT=$port
	psql -Xqc 'CREATE EXTENSION pg_stat_statements'
}

# start_tls_postgres PEM [OPTION...]: also offers TLS. PEM has a key and its certificate.
start_tls_postgres() {
	local pem

	# The server refuses a key that others can read.
	pem=$(unprivileged_directory)/server.pem
	"${UNPRIVILEGED[@]}" install -m 600 /dev/null "$pem"
	"${UNPRIVILEGED[@]}" tee "$pem" <"$1" >/dev/null
	start_tcp_postgres -c ssl=on -c ssl_cert_file="$pem" -c ssl_key_file="$pem" "${@:2}"
}

# sql STATEMENT...: runs each over the unix socket, and prints the bare results.
sql() {
	psql -XAtq -v ON_ERROR_STOP=1 "${@/#/--command=}"
}

# Whether every connection has closed, after which a tool has the records of all the answers.
has_no_backends() {
	! pgrep -P "$POSTGRES" -f "^postgres: [^ ]+ $PGDATABASE " >/dev/null
}

reset_postgres_counts() {
	sql 'SELECT pg_stat_statements_reset()' >/dev/null
}

# Prints how often each statement has succeeded and how many rows it had, as {"SELECT ?": [3, 3]}.
# Placeholders are written as "?", and the statements of these helpers are left out.
postgres_counts() {
	sql "SELECT coalesce(json_object_agg(statement, counts), '{}') FROM (
		SELECT regexp_replace(query, '[\$][0-9]+', '?', 'g') AS statement,
			ARRAY[sum(calls), sum(rows)] AS counts
		FROM pg_stat_statements WHERE query NOT LIKE '%pg_stat_statements%' GROUP BY 1) AS each"
}

# assert_postgres_counts ROLE: in $output, which is dbsnoop's JSON, that role's queries that
# succeeded are those that the server has counted. All are timed, nothing is lost, and "secret" is
# not shown.
assert_postgres_counts() {
	assert_json 'of("query") | map(select(.role == $role and .status == "ok")) | group_by(.statement) |
		map({(.[0].statement): [length, (map(.rows // 0) | add)]}) | add' "$(postgres_counts)" --arg role "$1"
	assert_json 'of("query") | map([.protocol, .latency_ns > 0]) | unique' '[["postgres", true]]'
	assert_nothing_lost
	refute_output --partial secret
}

# A server with TLS and the table "items", whose column n goes from 1 to 7.
start_postgres_with_items() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
		-keyout - -out - 2>/dev/null >"$BATS_TEST_TMPDIR/postgres.pem"
	start_tls_postgres "$BATS_TEST_TMPDIR/postgres.pem" "$@"
	sql "CREATE TABLE items AS SELECT generate_series(1, 7) AS n, '' AS note"
}

# check_postgres_driver NAME...: traces the server, and clients that were started under these names.
# Before it prints "ready", each connects and prepares a statement. At its first line of input it
# connects again. At the second it runs, 13 times each: that statement, another on the old
# connection, and a third on the new one.
check_postgres_driver() {
	local name before child pids=$POSTGRES runs=$((13 * $#))

	for name; do pids+=,${PID[$name]}; done
	reset_postgres_counts
	start_tool dbsnoop -p "$pids" --json -v
	before=$(pgrep -P "$POSTGRES")
	for name; do ask "$name" connect; done
	# A new backend's TLS can be read only once it has its probes.
	for child in $(pgrep -P "$POSTGRES" | grep -vxF "$before"); do await_armed "$child"; done
	for name; do ask "$name" go; done
	for name; do end_group "${PID[$name]}"; done
	await has_no_backends
	stop_tool
	assert_json 'of("query") | tally(.role)' "{\"client\": $((3 * runs)), \"server\": $((3 * runs))}"
	assert_json 'of("query") | map(select(.statement | startswith("(prepared "))) | length' $((2 * runs))
	output=$(sed -E 's/[(]prepared statement \w+[)]/SELECT n FROM items WHERE n = ?/' <<<"$output")
	assert_postgres_counts client
	assert_postgres_counts server
}
