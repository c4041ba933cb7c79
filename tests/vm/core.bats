#!/usr/bin/env bats
# Between them, these load and run every BPF program. `make test-vm` and `make test-arm64` run them.

load guest

@test "the kernel is the one asked for, and --check knows its features" {
	local has=yes

	[[ $SERIES != 6.1 ]] || has=no
	in_guest uname -r
	assert_output --regexp "^$SERIES\..*-$ARCH$"
	in_guest probelist --check
	assert_line --regexp "^uprobe_multi +$has"
	assert_line --regexp "^socket_tracepoints +$has"
	assert_line --regexp '^long_nop +no'
	if [[ $GUEST == 6.12-amd64 ]]; then
		in_guest dmesg
		assert_output --partial 'Dynamic Preempt: full'
	fi
}

@test "probelist counts hits" {
	trace snoop/hits 'tick 101,threads 13,numbers' probelist --json --hits tick number
	assert_json 'of("probe") | map({(.name): .hits}) | add' '{"tick": 153, "number": 7}'
}

@test "probesnoop reads numbers and strings, and filters" {
	trace snoop/hits 'tick 6' probesnoop --json tick -a int,str --filter 'arg0 >= 3'
	assert_json 'of("event") | map(.args)' '[[3, "red"], [4, "green"], [5, "blue"]]'
	assert_nothing_lost
}

@test "probesnoop matches names and strings, and keeps histograms, in the kernel" {
	trace snoop/hits 'tick 30' probesnoop --json -n 'hi*' tick --hist --value arg0 --by arg1:str \
		--filter 'arg1 ~ *re*'
	assert_json 'of("histogram") | map({(.key.by): [.count, .min, .max, .sum]}) | add' \
		'{"red": [10, 0, 27, 135], "green": [10, 1, 28, 145]}'
}

@test "probesnoop --stack unwinds to the root" {
	trace stacks/work 'fire 5' probesnoop --json step-start --stack
	assert_json 'of("event") | map([.stack[0:2], .stack[-1]]) | [length, unique]' \
		'[5, [[["step", "fire"], "_start"]]]'
}

@test "spanlat pairs spans in threads, and reads names on absent pages" {
	trace spans 'flat 1009,nested 13,threaded 11,untouched 5' spanlat --json
	assert_spans '{"flat": 1009, "outer": 13, "inner": 26, "threaded": 77, "untouched": 5}'
}

@test "spanlat pairs probes that nest or are jumped over, with and without printing them" {
	trace span_stress 'jobs 1009,nest 5,jump 300' spanlat --json job level
	assert_json 'of("histogram") | map({(.key.span): .count}) | add' '{"job": 1009, "level": 7}'
	assert_json 'summary | [.unpaired, .lost]' '[300, 0]'
	trace span_stress 'jobs 7' spanlat --json --slower 0 job
	assert_json 'of("span") | length' 7
}

@test "spanlat counts the SDK's spans, through their probe and directly" {
	trace sdk/spans 'name_many 5,name_literals 3' spanlat --json x nx abd
	assert_spans '{"x": 5, "nx": 5, "abd": 3}'
	CAPABILITIES=+sys_admin trace sdk/spans 'hand_over 211' spanlat --json --direct
	assert_spans '{"handed": 211}'
}

@test "spanlat --function pairs each call with its return" {
	trace spans 'nested 3,nested 4' spanlat --json --function nested
	assert_spans '{"nested": 2}'
}

@test "--exact misses no child" {
	trace spans 'fork 2,work 7' spanlat --json --exact flat
	assert_spans '{"flat": 14}'
}

@test "spanlat -e counts a fault for each fresh page" {
	CAPABILITIES=+sys_admin trace span_stress 'touch 1,touch 64,touch 7' \
		spanlat --json --stack touch -e page-faults
	assert_json 'of("span")[1:] | map(.counters["page-faults"])' '[64, 7]'
	assert_json 'of("span") | tally(.stack[0])' '{"touch": 3}'
	assert_nothing_lost
}

@test "gclat reports each pause, and its stack" {
	trace gc/old_node 'collect 1,collect 4,collect 1' gclat --json --stack
	assert_json 'of("pause") | map([.kind, .duration_ns >= 1e6])' \
		'[["minor", true], ["major", true], ["minor", true]]'
	assert_json 'of("pause") | tally(.stack[0])' '{"collect": 3}'
	assert_nothing_lost
}

@test "httpsnoop reads sockets, with CAP_BPF and CAP_PERFMON on any kernel" {
	CAPABILITIES=+bpf,+perfmon trace http/sdk 'unannounced 7' \
		httpsnoop --json --source socket --connections
	assert_json 'of("request") | tally("\(.source) \(.route) \(.status) \(.response_bytes)")' \
		'{"socket /users/:id 204 27": 7}'
	assert_json 'tally(.event).accept' 7
	assert_nothing_lost
}

@test "httpsnoop times a request from its arrival, and finds those in an accept queue" {
	CAPABILITIES=+bpf,+perfmon trace http/exchanges 'dawdle 20,dawdle 300,queue 3,await 3 open_request' \
		httpsnoop --json --server --source socket
	assert_json 'of("request") | map(.queue_ns) | [.[0] >= 19e6, .[1] >= 299e6, .[1] < 2e9]' '[true, true, true]'
	assert_json 'of("open_request") | map(.peer) | unique | length' 3
}

@test "httpsnoop reads probes" {
	trace http/sdk 'mixed 5' httpsnoop --json
	assert_json 'of("request") | tally("\(.source) \(.method) \(.route) \(.status)")' \
		'{"usdt GET /users/:name 200": 5, "usdt POST /orders/:id null": 5}'
	assert_nothing_lost
}

@test "httpsnoop reads inside OpenSSL" {
	trace 'tls/calls /both.pem' 'whole 3' httpsnoop --json
	assert_json 'of("request") | tally("\(.url) \(.outcome) \(.request_bytes) \(.response_bytes)")' \
		'{"/whole complete 23 100043": 6}'
	assert_nothing_lost
}

@test "dbsnoop reads queries in both roles, with the stack of each client's write" {
	CAPABILITIES=+bpf,+perfmon trace db/queries 'items 7' dbsnoop --json --stack
	assert_json 'of("query") | tally("\(.role) \(.statement) \(.stack // [] | any(. == "load_items"))")' \
		'{"client SELECT * FROM items WHERE id = ? true": 7, "server SELECT * FROM items WHERE id = ? false": 7}'
	assert_nothing_lost
}

@test "httpsnoop --stack takes stacks inside OpenSSL" {
	trace 'tls/calls /both.pem' 'whole 3' httpsnoop --json --stack --client
	assert_json 'of("request") | map([.stack[0][:9], .stack[-1]]) | [length, unique]' '[3, [["SSL_write", "_start"]]]'
}

@test "cpuflame gives each sample its stack" {
	CAPABILITIES=+sys_admin trace stacks/work 'split 1000' cpuflame --format folded
	assert_stderr_matches "^$(awk '{ sum += $NF } END { print sum }' <<<"$output") events in "
	assert_line --regexp '^work;_start;.*;main;.*split;heavy;spin[^;]* [0-9]+$'
}

@test "cpuflame gives waits their stacks and reasons" {
	# Emulated sweeps are slow, and a high frequency gives them the largest share of a CPU.
	trace stacks/waits 'schedule 20' cpuflame --off-cpu -F 499 --format folded
	assert_line --regexp '^waits;_start;.*;in_sleep;.*;sleep [0-9]+$'
	assert_line --regexp '^waits;_start;.*;in_lock;.*;lock [0-9]+$'
	assert_line --regexp '^waits;_start;.*;in_client;.*;call [0-9]+$'
	assert_line --regexp '^waits;_start;.*;in_server;.*;peer [0-9]+$'
}

@test "--why splits requests and spans into parts, and has the stacks of writes" {
	local parts='def median(f): map(.parts_ns | f) | sort[1];
		[map(.attribution == "exact" and (.parts_ns | add) == (.latency_ns // .duration_ns)),
		 median(.cpu) >= 19e6, median(.sleep) >= 20e6, median(.call) >= 25e6]'
	local call='of("cause") | map(select(.call.statement == "SELECT * FROM items WHERE id = ?"))[0].function'

	CAPABILITIES=+sys_admin trace why/schedule 'orders 3' httpsnoop --json --why --slower 0 --server
	assert_json "of(\"request\") | $parts" '[[true, true, true], true, true, true]'
	assert_json "$call" '"query"'
	CAPABILITIES=+sys_admin trace why/schedule 'orders 3' spanlat --json --why --slower 0 --stack shop:order
	assert_json "of(\"span\") | $parts" '[[true, true, true], true, true, true]'
	assert_json "$call" '"query"'
}

@test "kill -9 of --why in mid-request leaves the target working" {
	in_guest trace +sys_admin why/schedule 'kill during orders 5,orders 1' spanlat --why shop:order
	assert_stderr_matches '^Tracing'
	assert_failure 137
}

@test "without uprobe_multi, one line says that probes take CAP_SYS_ADMIN" {
	in_guest trace +bpf,+perfmon spans '' env PROBEKIT_DISABLE=uprobe_multi spanlat
	assert_failure 1
	assert_stderr_matches '^spanlat: cannot attach .*; .*CAP_SYS_ADMIN$'
}

@test "Debian keeps perf events from CAP_PERFMON, and one line says how to get them" {
	in_guest trace +bpf,+perfmon spans '' cpuflame --format folded
	assert_failure 1
	assert_stderr_matches '^cpuflame: .*; .*perf_event_paranoid to 2$'
	in_guest trace +bpf,+perfmon spans '' spanlat -e page-faults
	assert_failure 1
	assert_stderr_matches '^spanlat: .*; .*perf_event_paranoid to 2$'
}

@test "the kernel has neither warned nor oopsed" {
	in_guest cat /proc/sys/kernel/tainted
	assert_output 0
}
