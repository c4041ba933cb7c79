#!/usr/bin/env bats
# --metrics, as far as Prometheus's own answers; --timeline; and the examples for fleets.
# shellcheck disable=SC2030,SC2031 # Each test has its own variables, from setup.

load ../lib/helpers

REQUESTS=probekit_http_request_duration_seconds
SPANS=probekit_span_duration_seconds

setup() {
	METRICS=$BATS_TEST_TMPDIR/tool.prom
	TIMELINE=$BATS_TEST_TMPDIR/timeline.json
}

has_sample() {
	grep -qxF -- "$2" "$1"
}

assert_sample() {
	has_sample "$METRICS" "$1" || fail "no sample '$1' in: $(grep -v _bucket "$METRICS")"
}

assert_clean_metrics() {
	promtool check metrics <"$METRICS"
}

# start_server NAME: examples/server.js. $URL is where it listens.
start_server() {
	start "$1" node "$ROOT/examples/server.js"
	await_line "$1.out" '^listening'
	URL=$(said "$1" 'listening on')
}

get() {
	curl --disable --silent --show-error --noproxy '*' "$@"
}

# start_host NAME PATHS: a server, its httpsnoop and its exporter, which is added to $EXPORTERS.
start_host() {
	local directory=$BATS_TEST_TMPDIR/$1 port

	mkdir "$directory"
	start_server "$1"
	start "$1-tool" httpsnoop -p "${PID[$1]}" --metrics "$directory/httpsnoop.prom"
	await_line "$1-tool.err" '^Tracing'
	get "$URL$2" >/dev/null
	port=$(free_port)
	start "$1-exporter" prometheus-node-exporter --web.listen-address "127.0.0.1:$port" \
		--collector.disable-defaults --collector.textfile --collector.textfile.directory "$directory"
	EXPORTERS+="'127.0.0.1:$port',"
}

query() {
	get --get --data-urlencode "query=$1" "$PROMETHEUS/api/v1/query" 2>/dev/null |
		jq -r '.data.result[0].value[1]'
}

query_gives() {
	[[ $(query "$1") == "$2" ]]
}

@test "Prometheus adds two hosts up, and its quantiles are those of the workload" {
	local port quantile="sum by (le) (${REQUESTS}_bucket))"

	require_tracing
	start_host one '/users/[1-71]?secret=1'
	start_host two '/slow?try=[1-29]'
	port=$(free_port)
	PROMETHEUS=http://127.0.0.1:$port
	cat >"$BATS_TEST_TMPDIR/prometheus.yml" <<-EOF
		global: {scrape_interval: 1s}
		scrape_configs: [{job_name: hosts, static_configs: [{targets: [$EXPORTERS]}]}]
	EOF
	start prometheus prometheus --web.listen-address "127.0.0.1:$port" \
		--config.file "$BATS_TEST_TMPDIR/prometheus.yml" --storage.tsdb.path "$BATS_TEST_TMPDIR/data"
	await query_gives "sum(${REQUESTS}_count)" 100

	assert_equal "$(query "${REQUESTS}_count{role=\"server\",method=\"GET\",route=\"/users/:id\"}")" 71
	assert_equal "$(query 'sum(node_textfile_scrape_error)') $(query 'sum(probekit_events_lost_total)')" '0 0'
	# 71 are answered at once, and 29 after a timer of 50 ms.
	output=$(query "histogram_quantile(0.5, $quantile")
	assert_json '.[0] < 0.025'
	output=$(query "histogram_quantile(0.9, $quantile")
	assert_json '.[0] > 0.025 and .[0] <= 0.25'
	METRICS=$BATS_TEST_TMPDIR/one/httpsnoop.prom assert_clean_metrics
	run -1 grep secret "$BATS_TEST_TMPDIR/one/httpsnoop.prom"
}

@test "several runs share a directory: instances of the unit, gclat, httpsnoop -g and a second of it" {
	local name port file

	require_tracing
	start_server server
	file=$(grep -o 'httpsnoop[^/ ]*\.prom' "$ROOT/examples/fleet/probekit-httpsnoop@.service")
	for name in "${file/\%i/one}" "${file/\%i/two}" first.prom second.prom; do
		start "${name%.*}" httpsnoop -p "${PID[server]}" -g --metrics "$BATS_TEST_TMPDIR/$name"
		await_line "${name%.*}.err" '^Tracing'
	done
	start_tool gclat -p "${PID[server]}" --metrics "$METRICS"
	get "$URL/report?[1-13]" >/dev/null
	for name in "$BATS_TEST_TMPDIR"/*.prom; do
		await grep -q '^probekit_gc_pause_seconds_count' "$name"
		[[ $name == "$METRICS" ]] || await grep -q '^probekit_http.*_count.* 13$' "$name"
	done
	port=$(free_port)
	start exporter prometheus-node-exporter --web.listen-address "127.0.0.1:$port" \
		--collector.disable-defaults --collector.textfile --collector.textfile.directory "$BATS_TEST_TMPDIR"
	await_port "$port"
	run -0 get "http://127.0.0.1:$port/metrics"
	assert_line 'node_textfile_scrape_error 0'
	assert_line 'promhttp_metric_handler_errors_total{cause="gathering"} 0'
	assert_equal "$(grep "^${REQUESTS}_count" <<<"$output" | sed -E 's/,?[a-z]+="(|GET|server|.report)"//g' |
		tr -d , | sort)" "$(printf "${REQUESTS}_count{%s} 13\n" 'file="second"' 'service="one"' 'service="two"' '' | sort)"
	run -1 grep 'collected before' "$BATS_TEST_TMPDIR/exporter.err"
}

@test "gclat's metrics are cumulative, whatever the interval, and agree with its report" {
	require_tracing
	start_target "$PYTHON" "$ROOT/tests/fixtures/gc/account.py"
	start_tool gclat -p "$TARGET" --json -i 20ms --metrics "$METRICS"
	ask_target "collect 2"
	await has_sample "$METRICS" 'probekit_gc_pause_seconds_count{runtime="python",kind="gen2"} 1'
	ask_target "collect 2"
	stop_tool
	assert_sample 'probekit_gc_pause_seconds_bucket{runtime="python",kind="gen2",le="+Inf"} 2'
	assert_json "of(\"histogram\") | map(.sum) | add / 1e9 -
		$(sed -n 's/^probekit_gc_pause_seconds_sum.* //p' "$METRICS") | fabs < 2e-9"
	assert_clean_metrics
}

@test "counters go on across restarts of a service that -n chose" {
	local service

	require_tracing
	service=$(private_copy "$FIXTURES/spans")
	start_tool spanlat -v -n "${service##*/}" --metrics "$METRICS"
	for _ in 1 2; do
		start_target "$service"
		await_armed "$TARGET"
		ask_target "flat 101"
		end_target
	done
	stop_tool
	assert_sample "${SPANS}_count{span=\"flat\"} 202"
}

@test "series are bounded, counts add up, and odd bytes stay inside their labels" {
	local paths

	require_tracing
	start_server server
	start_tool httpsnoop -p "${PID[server]}" --metrics "$METRICS"
	get --path-as-is --request-target '/a"b\c}' "$URL" >/dev/null
	paths="/{$(printf '%s,' {a..z})0x}/{$(printf '%s,' {a..z})0x}"
	get "$URL$paths" >/dev/null
	stop_tool
	assert_sample "${REQUESTS}_count"'{role="server",method="GET",route="/a\"b\\\\c}"} 1'
	output=$(sed -n "s/^${REQUESTS}_count.* //p" "$METRICS")
	assert_json '[add, length <= 563]' '[730, true]'
	assert_clean_metrics
}

@test "a full disk leaves the last good file, and the counts come out once there is room" {
	local disk=$BATS_TEST_TMPDIR/disk

	require_tracing
	mkdir "$disk"
	start_target "$FIXTURES/spans"
	# shellcheck disable=SC2016 # The inner shell expands these.
	start_tool unshare -m sh -c 'mount -t tmpfs -o size=64k none "$1" &&
		exec spanlat -p "$2" --metrics "$1/tool.prom"' - "$disk" "$TARGET"
	disk=/proc/$TOOL/root$disk METRICS=$disk/tool.prom
	ask_target "flat 7"
	await has_sample "$METRICS" "${SPANS}_count{span=\"flat\"} 7"
	# What a write that is under way frees is taken too.
	fill_up() {
		cat /dev/zero >>"$disk/ballast" 2>/dev/null || has_lines tool.err 'No space left'
	}
	await fill_up
	ask_target "flat 4"
	assert_sample "${SPANS}_count{span=\"flat\"} 7"
	assert_clean_metrics
	rm "$disk/ballast"
	await has_sample "$METRICS" "${SPANS}_count{span=\"flat\"} 11"
}

@test "a path that cannot take metrics is refused at the start" {
	require_tracing
	start_target "$FIXTURES/spans"
	assert_error 1 'No such file' spanlat -p "$TARGET" --metrics "$BATS_TEST_TMPDIR/no/such.prom"
	mkfifo "$METRICS"
	assert_error 1 'not a plain file' spanlat -p "$TARGET" --metrics "$METRICS"
}

timeline_has() {
	[[ $(jq "map(select($1)) | length" "$TIMELINE" 2>/dev/null) == "$2" ]]
}

@test "a timeline has each span on its thread, and is valid after kill -9" {
	require_tracing
	start_target "$FIXTURES/spans"
	start_tool spanlat -p "$TARGET" --timeline "$TIMELINE"
	assert_equal "$(jq -c . "$TIMELINE")" '[]'
	ask_target "flat 101"
	await timeline_has '.ph == "X"' 101
	kill -KILL "$TOOL"
	output=$(jq -c '.[]' "$TIMELINE")
	assert_json 'map(select(.ph == "X") | [.name, .cat, .pid, .tid]) | unique' \
		"[[\"flat\", \"span\", $TARGET, $TARGET]]"
	assert_json "map(select(.ph == \"X\")) | (.[-1].ts + .[-1].dur - .[0].ts) * 1000 <= $REPLY"
	assert_json 'map(select(.ph == "M") | {(.name): .args.name}) | add' \
		'{"process_name": "spans", "thread_name": "spans"}'
}

@test "a timeline has requests and pauses with the durations that were printed" {
	local printed

	require_tracing
	start_server server
	start_tool httpsnoop -p "${PID[server]}" -g --json --timeline "$TIMELINE"
	get "$URL/report?month=[1-13]" >/dev/null
	stop_tool
	printed=$(json '[(of("request") | map(.latency_ns)), (of("pause") | map(.duration_ns))] | map(sort)')
	assert_json "$printed | (.[0] | length) == 13 and (.[1] | length) > 0"
	output=$(jq -c '.[]' "$TIMELINE")
	assert_json '[(map(select(.cat == "http")) | group_by(.id2.local) | map(.[1].ts - .[0].ts)),
		(map(select(.cat == "gc") | .dur))] | map(map(. * 1000 | round) | sort)' "$printed"
	assert_json 'map(select(.ph == "b") | [.name, .args.status]) | unique' '[["GET /report", 200]]'
}

@test "a timeline that runs out of room stays valid, and the run ends with its report" {
	require_tracing
	start_target "$FIXTURES/spans"
	start_tool prlimit --fsize=8192 spanlat -p "$TARGET" --json --timeline "$TIMELINE"
	ask_target "flat 3"
	await timeline_has '.ph == "X"' 3
	ask_target "flat 1000"
	collect tool
	assert_failure 1
	assert_stderr_matches 'cannot write .*timeline.json'
	assert_json 'of("histogram")[0].count > 3'
	assert_equal "$(jq 'map(select(.ph == "X")) | length >= 3' "$TIMELINE")" true
}

@test "the examples for fleets pass their checkers" {
	local unit=$BATS_TEST_TMPDIR/probekit-httpsnoop@nginx.service

	sed "s|/usr/local/bin|$BUILD/bin|" "$ROOT/examples/fleet/probekit-httpsnoop@.service" >"$unit"
	run -0 systemd-analyze verify --man=no "$unit"
	refute_output --partial probekit
	promtool check rules "$ROOT/examples/fleet/rules.yaml"
}
