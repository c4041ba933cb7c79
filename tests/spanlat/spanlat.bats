#!/usr/bin/env bats
# spanlat on perfspan's spans and on pairs of probes.

# shellcheck disable=SC2154 # $stderr is from helpers.bash.

load ../lib/helpers

setup() {
	require_tracing
}

# trace FIXTURE ARGUMENT...
trace() {
	start_target "$FIXTURES/$1"
	start_tool spanlat -p "$TARGET" "${@:2}"
}

@test "it counts the spans that are named, and no others" {
	trace spans --json flat inner
	ask_target 'flat 10007'
	ask_target 'nested 13'
	ask_target 'recursive 5'
	stop_tool
	assert_spans '{"flat": 10007, "inner": 26}'
	assert_json 'summary.events' 10033
}

@test "a name is matched whole, and wildcards match several" {
	trace spans --json fla flatneighbour '*er'
	ask_target 'flat 3'
	ask_target 'nested 5'
	stop_tool
	assert_spans '{"outer": 5, "inner": 10}'
}

@test "with no name it traces every named span" {
	trace spans --json
	ask_target 'flat 3'
	ask_target 'nested 5'
	stop_tool
	assert_spans '{"flat": 3, "outer": 5, "inner": 10}'
}

@test "a duration lies between the time slept and the program's own measurement" {
	trace spans --json timed
	ask_target 'timed 73'
	stop_tool
	assert_json "of(\"histogram\")[0] | .sum >= 73e6 and .sum <= $REPLY"
	assert_json 'of("histogram")[0] | [.sum, .min, .max, .mean, .p50, .p999] | unique | length' 1
}

@test "a nested span's time is part of the outer one's" {
	trace spans --json outer inner recursive
	ask_target 'recursive 31'
	ask_target 'nested 101'
	stop_tool
	assert_spans '{"outer": 101, "inner": 202, "recursive": 31}'
	assert_json "INDEX(of(\"histogram\")[]; .key.span) |
		.inner.min >= 1e5 and .inner.sum < .outer.sum and .outer.sum <= $REPLY"
}

@test "threads that are inside one span at once are timed apart" {
	trace spans --json --slower 0 threaded
	ask_target 'threaded 211'
	stop_tool
	assert_spans '{"threaded": 1477}'
	assert_json 'of("span") | [tally(.tid)[]]' '[211, 211, 211, 211, 211, 211, 211]'
}

@test "an unterminated name is read from a page that the program never touched" {
	trace spans --json untouched
	ask_target 'untouched 53'
	stop_tool
	assert_spans '{"untouched": 53}'
}

@test "an end with no start is counted as unpaired, and not as a span" {
	trace spans --json flat
	ask_target 'exit-only 3'
	ask_target 'flat 5'
	stop_tool
	assert_json 'summary | [.events, .unpaired]' '[5, 3]'
	assert_json 'of("histogram") | map(.count)' '[5]'
}

@test "control characters in a name do not reach the terminal" {
	trace spans --slower 0
	ask_target 'unprintable 1'
	stop_tool
	assert_line --index 0 --regexp '^TIME +PID +TID +LATENCY SPAN$'
	assert_line 'SPAN: a\x1b[2J\n\xffz'
	refute_output --partial $'\e'
}

@test "the histogram agrees with the spans that it was made from" {
	trace spans --json --slower 0 inner
	ask_target 'nested 499'
	stop_tool
	assert_json 'of("span") | length' 998
	assert_json 'of("histogram")[0] | [.count, .sum, .min, .max]' \
		"$(json 'of("span") | map(.duration_ns) | [length, add, min, max]')"
	assert_json '(of("span") | map(.duration_ns) | sort) as $all | of("histogram")[0] |
		[[.p50, 500], [.p80, 800], [.p95, 950], [.p99, 990], [.p999, 999]] |
		all(.[0] / $all[(998 * .[1] / 1000 | ceil) - 1] - 1 | fabs <= 0.005)'
	assert_json 'of("span") as $all | of("histogram")[0].buckets | all(. as [$low, $high, $count] |
		$all | map(select(.duration_ns >= $low and .duration_ns < $high)) | length == $count)'
}

@test "text has the SPAN summary and rows that rise to the 100th percentile" {
	local time='[0-9.]+(ns|µs|ms|s)' rows

	trace spans inner
	ask_target 'nested 53'
	stop_tool
	assert_line 'SPAN: inner'
	assert_line --regexp "^inner latency: samples 106 min $time max $time mean $time stdev $time \
p50 $time p80 $time p95 $time p99 $time$"

	rows=$(sed -nE 's/^ *([0-9.]+)µs \| [* ]{40} \| +([0-9.]+)th %-ile$/\1 \2/p' <<<"$output")
	assert_equal "$(wc -l <<<"$rows")" "$(grep -c '|' <<<"$output")"
	sort --check --numeric-sort --unique --key 1,1 <<<"$rows"
	sort --check --numeric-sort --stable --key 2,2 <<<"$rows"
	assert_equal "${rows##* }" 100.0
}

@test "the stem of a pair names it, with or without its provider" {
	trace pairs --json shop:query place-order
	ask_target 'cache-query 7'
	ask_target 'shop-order 11'
	ask_target 'shop-query 101'
	stop_tool
	assert_spans '{"shop:query": 101, "place__order": 11}'
	assert_json 'of("histogram") | all(.min >= 1e5)'
}

@test "one stem in two providers gives the spans of both" {
	trace pairs --json query
	ask_target 'cache-query 7'
	ask_target 'shop-query 101'
	stop_tool
	assert_json 'of("histogram") | map(.count) | add' 108
	assert_nothing_lost
}

@test "--start and --end make a span of any two probes, and --by breaks it down" {
	trace pairs --json --start query-start --end query-done --by arg0 lookup
	ask_target 'shop-query 3'
	ask_target 'shop-query 2'
	stop_tool
	assert_json 'of("histogram") | map([.key.span, .key.by, .count])' \
		'[["lookup", 0, 2], ["lookup", 1, 2], ["lookup", 2, 1]]'
}

@test "with no name and no named spans it lists the pairs" {
	start_target "$FIXTURES/pairs"
	run -2 timeout "$PATIENCE" spanlat -p "$TARGET"
	assert_output --partial query
	assert_output --regexp 'place(__|-)order'
}

@test "it counts the queries that pgbench says it sent to PostgreSQL" {
	local backends pid sent

	# Each client waits for a line before its first query, so that its new backend is armed.
	cat >"$BATS_TEST_TMPDIR/query.sql" <<-'END'
		\if :first
		\shell echo connected; read line
		\set first 0
		\endif
		SELECT pg_sleep(0.001);
	END
	start_postgres
	start_tool spanlat -p "$POSTGRES" -v --json query
	start pgbench pgbench --no-vacuum --client 3 --transactions 167 --define first=1 \
		--file "$BATS_TEST_TMPDIR/query.sql"
	await_line pgbench.out '^connected'
	mapfile -t backends < <(pgrep --parent "$POSTGRES" --full "$PGUSER.*idle")
	await_armed "${backends[@]}"
	tell pgbench $'go\ngo\ngo'
	collect pgbench
	assert_success
	sent=$(sed -n 's|^number of transactions actually processed: \([0-9]*\)/.*|\1|p' <<<"$output")
	assert_equal "$sent" 501

	# A backend sends its answer before the probe at the query's end, and exits after it.
	for pid in "${backends[@]}"; do await gone "$pid"; done
	stop_tool
	assert_spans "{\"query\": $sent}"
	assert_json 'of("histogram")[0].min >= 1e6'
}

@test "--by keeps a histogram for each of PostgreSQL's query texts" {
	local quick='select 1;' slow='select pg_sleep(0.01);' backend

	start_postgres
	start psql psql -At
	ask psql "select 'done ' || pg_backend_pid();"
	backend=$REPLY
	start_tool spanlat -p "$POSTGRES" --json query --by arg0:str
	for _ in {1..13}; do tell psql "$quick"; done
	for _ in {1..7}; do tell psql "$slow"; done
	hang_up psql
	await gone "$backend"
	stop_tool
	assert_json 'of("histogram") | map({(.key.by): .count}) | add' "{\"$quick\": 13, \"$slow\": 7}"
	assert_json "of(\"histogram\")[] | select(.key.by == \"$slow\") | .min >= 10e6"
}

@test "--by prints a table with the largest total first, and --hist the histograms" {
	local count

	trace pairs shop:query --by arg0 --rows 2
	start histograms spanlat -p "$TARGET" shop:query --by arg0 --hist
	await_line histograms.err '^Tracing'
	start records spanlat -p "$TARGET" shop:query --by arg0 --json
	await_line records.err '^Tracing'
	for count in 5 3 2 1; do ask_target "shop-query $count"; done
	end_target
	collect records
	assert_json 'of("histogram") | map([.key.by, .count])' '[[0, 4], [1, 3], [2, 2], [3, 1], [4, 1]]'
	collect histograms
	assert_line 'SPAN: shop:query[4]'
	collect_tool
	assert_line --index 1 --regexp '^ +TOTAL +SHARE +COUNT +MEAN +P50 +P99 +MAX SPAN +BY$'
	assert_line --index 4 --regexp ' \* +\(3 more; see --rows\)$'
	# Value N has 4 - N spans, or 1. A busy machine decides which take longest.
	run awk 'NR > 2 { count += $3; share += $2 }
		NR == 3 || NR == 4 { top[NR] = $2 + 0; wrong += $3 != ($9 < 4 ? 4 - $9 : 1) }
		END { print count, int(share + 0.5), (top[3] >= top[4]), wrong }' <<<"$output"
	assert_output '11 100 1 0'
}

@test "an argument that the probes do not have is an error" {
	local spanlat

	start_target "$FIXTURES/pairs"
	spanlat=(spanlat -p "$TARGET")
	assert_error 2 'query__done has no argument arg1' "${spanlat[@]}" shop:query --by arg1:str
	assert_error 2 'has no argument arg2' "${spanlat[@]}" shop:query --by start.arg0:str:arg2
	assert_error 2 'has no argument url' "${spanlat[@]}" shop:query --slower 0 -a arg0,url
	assert_error 1 'id of shop:query__start is missing' "${spanlat[@]}" shop:query --id arg1
	assert_error 2 'function has no arg9' "${spanlat[@]}" --function main --by arg9
	assert_error 2 'has no argument arg1' spanlat shop:query --by arg1 -- "$FIXTURES/pairs"
}

@test "Python's function probes, which do not pair, are neither suggested nor timed" {
	start_target "$PYTHON" -Suc 'print("ready"); input()'
	assert_error 2 'give one of .*python:gc' spanlat -p "$TARGET"
	refute_regex "$stderr" function
	assert_error 1 'python:function cannot be timed' spanlat -p "$TARGET" python:function
}

@test "the pairs of a JVM fit a few lines" {
	local java

	java=$(realpath "$(command -v java)")
	assert_error 2 'hotspot:thread__sleep.*hotspot_jni:\* \([0-9]+ pairs\)' \
		spanlat --dry-run "${java%/bin/java}/lib/server/libjvm.so"
	assert [ "${#stderr}" -lt 400 ]
}
