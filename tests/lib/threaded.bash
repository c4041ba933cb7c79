# Starts the services that give each request a thread or a process, and checks what --why says of
# them. Each start function sets $TARGET, $PORT, and $SOURCE, the fixture with the planted faults.

# shellcheck disable=SC2034,SC2154 # The variables are for the tests, or from helpers.bash.

load "${BASH_SOURCE[0]%/*}/httpsnoop.bash"
load "${BASH_SOURCE[0]%/*}/incident.bash"
load "${BASH_SOURCE[0]%/*}/postgres.bash"
load "${BASH_SOURCE[0]%/*}/redis.bash"

# A server that is stuck would not end by itself, and PostgreSQL waits for its clients.
teardown() {
	[[ ! ${TARGET:-} ]] || kill -KILL -- "-$TARGET"
	clean_up
	[[ ! ${CGROUP:-} ]] || await rmdir "$CGROUP"
}

# start_shop SOURCE COMMAND...: returns once it has answered on $PORT.
start_shop() {
	SOURCE=$1
	start shop "${@:2}"
	TARGET=${PID[shop]}
	await_port "$PORT"
	drive /health,2,2
}

# start_flask [GUNICORN_OPTION...]
start_flask() {
	PORT=$(free_port)
	start_shop flask_shop.py env PYTHONDONTWRITEBYTECODE=1 REDIS_PORT="${REDIS_PORT:-0}" \
		JOURNAL="$BATS_TEST_TMPDIR/journal" \
		gunicorn --chdir "$WHY_FIXTURES" --bind "127.0.0.1:$PORT" "$@" flask_shop:app
}

# A service whose /report takes 100 ms, at $DOWNSTREAM.
start_downstream() {
	start_flask --threads 4
	export DOWNSTREAM=http://127.0.0.1:$PORT
	PID[downstream]=${PID[shop]}
	unset 'PID[shop]'
	mv "$BATS_TEST_TMPDIR"/{shop,downstream}.out
	mv "$BATS_TEST_TMPDIR"/{shop,downstream}.err
}

# start_puma THREADS
start_puma() {
	PORT=$(free_port)
	start_shop puma_shop.ru env REDIS_PORT="${REDIS_PORT:-0}" puma --environment production \
		--threads "$1:$1" --bind "tcp://127.0.0.1:$PORT" "$WHY_FIXTURES/puma_shop.ru"
}

# Two workers, behind an nginx that is not traced.
start_fpm() {
	local directory=$BATS_TEST_TMPDIR

	PORT=$(free_port)
	printf '%s\n' 'error_log = /proc/self/fd/2' '[www]' "listen = $directory/fpm.sock" \
		'pm = static' 'pm.max_children = 2' 'clear_env = no' >"$directory/fpm.conf"
	sed "s|@PORT@|$PORT|; s|@UPSTREAM@|unix:$directory/fpm.sock|; s|@SCRIPT@|$WHY_FIXTURES/shop.php|" \
		"$ROOT/tests/fixtures/fastcgi/nginx.conf" >"$directory/nginx.conf"
	start fpm /usr/sbin/php-fpm[0-9]* -F -O -R -y "$directory/fpm.conf"
	await_line fpm.err 'ready to handle connections'
	start_shop shop.php nginx -e stderr -p "$directory" -c nginx.conf
	TARGET=${PID[fpm]}
}

start_apache() {
	PORT=$(free_port)
	let_others_in
	install -m 644 "$WHY_FIXTURES/shop.php" "$BATS_TEST_TMPDIR"
	start_shop shop.php env PORT="$PORT" SCRIPT="$BATS_TEST_TMPDIR/shop.php" \
		PHP_MODULE="$(echo /usr/lib/apache2/modules/libphp*.so)" \
		apache2 -DFOREGROUND -d "$BATS_TEST_TMPDIR" -f "$WHY_FIXTURES/apache.conf"
}

# start_java Shop|TomcatShop THREADS
start_java() {
	local classes=$BATS_FILE_TMPDIR:/usr/share/java/postgresql.jar
	classes+=:/usr/share/java/tomcat10-embed-core.jar:/usr/share/java/tomcat10-annotations-api.jar

	[[ -e $BATS_FILE_TMPDIR/$1.class ]] ||
		javac -cp "$classes" -sourcepath "$WHY_FIXTURES" -d "$BATS_FILE_TMPDIR" "$WHY_FIXTURES/$1.java"
	PORT=$(free_port)
	start_shop Shop.java env -C "$BATS_TEST_TMPDIR" java -Djava.net.preferIPv4Stack=true \
		-cp "$classes" "$1" "$PORT" "$2"
}

# assert_exact PATH PART FUNCTION [MARK]: assert_cause, where the route is the path with ":id" for a
# number. The cause is exact, and on the line of $SOURCE that ends with the mark.
assert_exact() {
	assert_cause "$1" "${1/%\/[0-9]//:id}" "$2" "$3"
	assert_cause_has .attribution '"exact"'
	[[ ! ${4:-} ]] || assert_cause_has .line "$(line_of "$SOURCE" "$4")"
}

# assert_healthy CLIENTS: the report has nothing but a title and "fast".
assert_healthy() {
	start_tool httpsnoop -p "$TARGET" --why
	drive "/health,$1,101,2"
	stop_tool
	assert_line --regexp "^GET /health   $((101 * $1)) requests"
	assert_line --regexp '^  fast'
	assert_equal "$(grep -c . <<<"$output")" 2
}

# hang PATH: makes a request that is not expected to end.
hang() {
	start "client${#PID[@]}" curl --silent --noproxy '*' "http://127.0.0.1:$PORT$1"
}

# await_open COUNT: returns once the tool has shown that many requests as open.
await_open() {
	await_line tool.out '"type":"open_request"' "$1"
}

# assert_stuck URL PART FUNCTION MARK ATTRIBUTION: of the last record of an open request. URL is JSON.
assert_stuck() {
	assert_json 'of("open_request") | map(select(.url == $url))[-1] | [.part, .function, .line, .attribution]' \
		"[\"$2\", \"$3\", $(line_of "$SOURCE" "$4"), \"$5\"]" --argjson url "$1"
}
