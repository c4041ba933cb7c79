# Builds and starts tests/fixtures/why/shop.go, stripped. Load helpers.bash and incident.bash first.

# shellcheck disable=SC2034,SC2154 # The variables are for the tests, or from helpers.bash.

# build_shop: with the go in $PATH. Sets $SHOP.
build_shop() {
	export SHOP=${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/shop
	CGO_ENABLED=0 GOCACHE=$BUILD/go-cache GO111MODULE=off GOPATH=/usr/share/gocode \
		go build -ldflags='-s -w' -o "$SHOP" "$WHY_FIXTURES/shop.go"
}

# start_shop [CERTIFICATE]: sets $TARGET and $PORT.
start_shop() {
	PORT=$(free_port)
	start_target "$SHOP" "$PORT" "$@"
}

make_certificate() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
		-keyout - -out - 2>/dev/null >shop.pem
}

# Makes the clients of later requests share one connection to a shop that has a certificate.
use_http2() {
	make_certificate
	LOADER=(node "$WHY_FIXTURES/load_http2.js")
}

# start_downstream [CERTIFICATE]: starts the service that a later start_shop calls.
start_downstream() {
	DOWNSTREAM_PORT=$(free_port)
	start_ready downstream "$SHOP" "$DOWNSTREAM_PORT" "$@"
	export DOWNSTREAM=http${1:+s}://127.0.0.1:$DOWNSTREAM_PORT
}

# assert_planted PATH PART FUNCTION MARK: the first cause is at the line that ends with the mark.
assert_planted() {
	assert_cause "$1" "$1" "$2" "$3"
	assert_cause_has .line "$(line_of shop.go "// $4")"
}
