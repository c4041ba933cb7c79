# Helpers for the tests of httpsnoop: servers, clients and assertions on requests.

# shellcheck disable=SC2034,SC2154 # The variables are for the tests, or from helpers.bash.

load "${BASH_SOURCE[0]%/*}/helpers.bash"

HTTP=$ROOT/tests/fixtures/http
PEM=$BATS_FILE_TMPDIR/both.pem

# Writes a key and its certificate to $PEM.
make_certificate() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
		-addext subjectAltName=IP:127.0.0.1 -keyout "$PEM" -out - 2>/dev/null >"$PEM.cert"
	cat "$PEM.cert" >>"$PEM"
}

# start_server NAME COMMAND...: one that prints "ready PORT". Sets $SERVER, $PORT and $URL.
start_server() {
	start_ready "$@"
	SERVER=${PID[$1]}
	PORT=$(said "$1" ready)
	URL=http://127.0.0.1:$PORT
}

# start_node [ADDRESS]: also sets $NODE.
start_node() {
	start_server node node "$HTTP/server.js" "${1:-127.0.0.1}"
	NODE=$SERVER
}

# trace_node OPTION...
trace_node() {
	require_tracing
	start_node 127.0.0.1
	start_tool httpsnoop -p "$NODE" "$@"
}

# start_nginx [LISTEN_OPTION [CONFIGURATION]]
# Sets $NGINX, the master, and $URL. It passes /proxied/ on to $PORT.
start_nginx() {
	local port

	port=$(free_port)
	sed "s/@PORT@/$port ${1:-}/; s/@UPSTREAM@/${PORT:-1}/; s|@DIRECTORY@|$BATS_TEST_TMPDIR|; s|@PEM@|$PEM|" \
		"${2:-$HTTP/nginx.conf}" >"$BATS_TEST_TMPDIR/nginx.conf"
	mkdir -p "$BATS_TEST_TMPDIR/files"
	: >"$BATS_TEST_TMPDIR/access.log"
	start nginx nginx -e stderr -p "$BATS_TEST_TMPDIR" -c nginx.conf
	await_line nginx.err 'start worker process [0-9]' 2
	NGINX=${PID[nginx]}
	URL=http://127.0.0.1:$port
}

# start_tls_nginx [LISTEN_OPTION]: the same with $PEM.
start_tls_nginx() {
	start_nginx "${1:-}" "$ROOT/tests/fixtures/tls/nginx.conf"
	URL=${URL/http/https}
}

# start_client ADDRESS: fixtures/http/client.py, connected. Sets $CLIENT and its port, $REPLY.
start_client() {
	start_ready client "$PYTHON" "$HTTP/client.py"
	CLIENT=${PID[client]}
	ask client "connect $1"
}

# get PATH: one request by the client, which the server answers with "hello".
get() {
	ask client "send GET $1 HTTP/1.1\r\nHost: x\r\n\r\n"
	ask client 'until hello\n'
}

fetch() {
	curl --silent --show-error --noproxy '*' "$@" >/dev/null
}

# stop_after COUNT: stops the tool once it has printed that many requests. A client can have its
# response before the server's hook has run.
stop_after() {
	await_line tool.out '"type":"request"' "$1"
	stop_tool
}

# assert_requests FIELDS EXPECTED: for each request in order, the array of its FIELDS.
assert_requests() {
	assert_json "of(\"request\") | map([$1])" "$2"
}

# Runs a function with the socket tracepoints, if the kernel has them, and then without.
with_each_hook() {
	"$@"
	PROBEKIT_DISABLE=socket_tracepoints "$@"
}
