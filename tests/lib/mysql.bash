# Starts a MariaDB server for a test, and reads its own counts of commands. Load helpers.bash first.

# shellcheck disable=SC2034,SC2154 # The variables are for the tests, or from helpers.bash.

# start_mysql [OPTION...]: a server that lets anyone in, with an empty database named "shop". Sets
# $MYSQL, its PID. It listens on $MYSQL_SOCKET and on $MYSQL_PORT of 127.0.0.1.
#
# Without grant tables and InnoDB it needs no installed data directory, and starts at once.
start_mysql() {
	local data

	data=$(unprivileged_directory)
	MYSQL_PORT=$(free_port)
	MYSQL_SOCKET=$data/socket
	"${UNPRIVILEGED[@]}" mkdir "$data/shop"
	start mysql "${UNPRIVILEGED[@]}" env -C / mariadbd --no-defaults --datadir="$data" \
		--tmpdir="$data" --socket="$MYSQL_SOCKET" --bind-address=127.0.0.1 --port="$MYSQL_PORT" \
		--skip-grant-tables --skip-name-resolve --skip-innodb --default-storage-engine=MyISAM \
		--max-allowed-packet=64M "$@"
	MYSQL=${PID[mysql]}
	await_line mysql.err 'ready for connections'
}

# start_tls_mysql PEM [OPTION...]: also offers TLS. PEM has a key and its certificate.
start_tls_mysql() {
	let_others_in
	install -m 644 "$1" "$BATS_TEST_TMPDIR/mysql.pem"
	start_mysql --ssl-cert="$BATS_TEST_TMPDIR/mysql.pem" --ssl-key="$BATS_TEST_TMPDIR/mysql.pem" \
		"${@:2}"
}

# mysql_run SQL: runs it in "shop" over the unix socket, and prints the rows.
mysql_run() {
	mariadb --no-defaults --socket="$MYSQL_SOCKET" --skip-ssl --batch --skip-column-names \
		--execute="$1" shop
}

# Prints the server's counters of commands and statements, as {"Com_select": 3, "Questions": 5}.
# The SHOW STATUS that asks is among them.
mysql_counters() {
	mysql_run "SHOW GLOBAL STATUS WHERE Variable_name RLIKE '^(Com_|Questions)'" |
		jq --raw-input --null-input --compact-output \
			'[inputs | split("\t") | {(.[0]): (.[1] | tonumber)}] | add'
}

# mysql_counters_since COUNTERS: how much each has grown.
mysql_counters_since() {
	mysql_counters | jq --compact-output --argjson before "$1" \
		'with_entries(.value -= $before[.key])'
}

# trace_mysql OPTION...: runs dbsnoop. The counters are read before the tool starts and after it stops.
trace_mysql() {
	BEFORE=$(mysql_counters)
	start_tool dbsnoop --json "$@"
}

finish_mysql() {
	stop_tool
	COUNTED=$(mysql_counters_since "$BEFORE")
	refute_output --partial secret
	assert_nothing_lost
}

# assert_mysql_counted COUNTER FILTER: as many queries pass FILTER as the server has counted.
assert_mysql_counted() {
	assert_json "of(\"query\") | map(select($2)) | length" "$(jq "$1" <<<"$COUNTED")"
}
