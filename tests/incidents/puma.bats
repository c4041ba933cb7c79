#!/usr/bin/env bats
# bats file_tags=alone
# --why on puma, where one thread may read a request and another serve it.

load ../lib/threaded

setup() {
	require_tracing
}

@test "a healthy service" {
	start_puma 4
	assert_healthy 2
}

@test "an exhausted connection pool" {
	start_postgres_with_items
	start_puma 5
	drive /connect,1,1
	stage /orders,5,11,1
	assert_exact /orders lock orders pool
}

@test "a slow Redis call" {
	start_redis
	start_puma 3
	stage /jobs,3,7
	assert_exact /jobs call jobs 'slow Redis'
	assert_cause_has '.call | [.protocol, .statement]' '["redis", "BLPOP ?"]'
}

@test "a sleep, in requests that the reactor has read" {
	start_puma 3
	stage /report,2,4,250
	assert_exact /report sleep report 'slow report'
}

@test "saturated threads" {
	start_puma 2
	stage /report,4,7,1 /health,1,4,250
	assert_exact /health queue report 'slow report'
	assert_cause_has .behind.route '"/report"'
}

@test "a contended mutex" {
	start_puma 5
	stage /ledger,5,11
	assert_exact /ledger lock ledger mutex
}

@test "the GVL" {
	start_puma 2
	stage /crunch,1,1 /render,1,2
	assert_exact /render lock crunch 'holds the GVL'
}

@test "garbage collection" {
	start_puma 2
	drive /import,1,1
	stage /import,1,11
	assert_exact /import gc import GC
}

@test "a slow client, whose request the reactor collects" {
	start_puma 2
	stage /health,2,11,0,50
	assert_json 'of("cause")[0] | [.part, .share > 0.9]' '["peer", true]'
}

@test "open in a wait that never ends, after the reactor has read it" {
	start_puma 4
	start_tool httpsnoop -p "$TARGET" --why --json
	start_client "127.0.0.1:$PORT"
	ask client 'send GET /deadlock HTTP/1.1\r\n'
	drive /report,1,1
	ask client 'send Host: x\r\n\r\n'
	await_open 1
	stop_tool
	assert_stuck '"/deadlock"' lock 'Shop#deadlock' 'never filled' inferred
}

@test "a slow Redis call, on threads that leave slow requests to the reactor" {
	start_redis
	start_puma 6
	start uploads "$PYTHON" "$WHY_FIXTURES/load.py" "$PORT" /health,3,1000,0,30
	stage /jobs,2,7,220
	assert_exact /jobs call jobs 'slow Redis'
	assert_cause_has '.call | [.protocol, .per_operation]' '["redis", 1]'
}
