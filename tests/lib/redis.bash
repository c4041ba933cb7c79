# Starts a Redis server for a test, and reads its own count of commands. Load helpers.bash first.

# shellcheck disable=SC2034,SC2154 # The variables are for the tests, or from helpers.bash.

# start_redis [OPTION...]: an empty server that saves nothing. Sets $REDIS, its PID. It listens on
# $REDIS_SOCKET and on $REDIS_PORT of 127.0.0.1.
start_redis() {
	REDIS_PORT=$(free_port)
	REDIS_SOCKET=$BATS_TEST_TMPDIR/redis.sock
	start redis redis-server --bind 127.0.0.1 --port "$REDIS_PORT" --unixsocket "$REDIS_SOCKET" \
		--dir "$BATS_TEST_TMPDIR" --save '' --enable-debug-command local "$@"
	REDIS=${PID[redis]}
	await_line redis.out '[Rr]eady to accept connections'
}

# start_tls_redis PEM [OPTION...]: also speaks TLS on $REDIS_TLS_PORT. PEM has a key and its
# certificate.
start_tls_redis() {
	REDIS_TLS_PORT=$(free_port)
	start_redis --tls-port "$REDIS_TLS_PORT" --tls-cert-file "$1" --tls-key-file "$1" \
		--tls-auth-clients no "${@:2}"
}

# redis ARGUMENT...: redis-cli, over the unix socket.
redis() {
	redis-cli -s "$REDIS_SOCKET" "$@"
}

# Prints how often the server has run or refused each command, as {"GET": 3, "CONFIG GET": 1}. The
# INFO that asks is not counted until the next time.
redis_command_counts() {
	redis INFO commandstats | jq --raw-input --slurp --compact-output '
		[capture("cmdstat_(?<name>[^:]+):calls=(?<run>[0-9]+).*rejected_calls=(?<refused>[0-9]+)"; "g") |
		 {(.name | ascii_upcase | sub("[|]"; " ")): ((.run | tonumber) + (.refused | tonumber))}] |
		add // {}'
}
