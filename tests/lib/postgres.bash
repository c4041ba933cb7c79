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

# assert_postgres_counts ROLE: the queries that succeeded in $output, which is dbsnoop's JSON, are
# those that the server has counted. All are timed, nothing is lost, and "secret" is not shown.
assert_postgres_counts() {
	assert_json 'of("query") | map(select(.status == "ok")) | group_by(.statement) |
		map({(.[0].statement): [length, (map(.rows // 0) | add)]}) | add' "$(postgres_counts)"
	assert_json 'of("query") | map([.role, .protocol, .latency_ns > 0]) | unique' "[[\"$1\", \"postgres\", true]]"
	assert_nothing_lost
	refute_output --partial secret
}
