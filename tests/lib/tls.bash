# Shared by the tests of httpsnoop on TLS.

# shellcheck disable=SC2034,SC2154 # The variables are for the tests, or from helpers.bash.

load "${BASH_SOURCE[0]%/*}/httpsnoop.bash"

TLS=$ROOT/tests/fixtures/tls
# The servers choose a status by the number that ends the URL.
PAIRED='of("request") | all(.status == 200 + (.url | split("/")[-1] | tonumber) % 4)'

setup_file() {
	make_certificate
}

setup() {
	require_tracing
}

# serve NAME COMMAND...: sets $PORT and $URL.
serve() {
	start_server "$@" "$PEM"
	URL=${URL/http/https}
}

fetch_tls() {
	fetch --no-progress-meter --http1.1 --cacert "$PEM" "$@"
}

assert_all_read() {
	assert_json 'of("request") | map([.source, .tls, .outcome]) | unique' '[["tls", true, "complete"]]'
	assert_nothing_lost
	assert_no_tls_warning
}

assert_no_tls_warning() {
	[[ $stderr != *' TLS'* ]] || fail "$stderr"
}
