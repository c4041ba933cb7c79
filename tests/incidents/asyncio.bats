#!/usr/bin/env bats
# --why on FastAPI under uvicorn, with asyncpg's pool and a Redis client.

# bats file_tags=alone

load ../lib/helpers
load ../lib/incident
load ../lib/loops
load ../lib/postgres
load ../lib/redis

# start_shop POOL_SIZE
start_shop() {
	require_tracing
	start_tcp_postgres
	start_redis
	PORT=$(free_port)
	start_listener env REDIS_PORT="$REDIS_PORT" "$PYTHON" "$WHY_FIXTURES/shop_async.py" "$PORT" "$1"
	drive /health,1,20
}

assert_line() {
	assert_cause_has .line "$(line_of shop_async.py "$1")"
}

@test "asyncio: N+1 queries" {
	start_shop 4
	stage /orders/1,2,7
	assert_cause /orders/1 /orders/:id call load_items
	assert_line 'each item'
	assert_cause_has '.call | [.protocol, .per_operation]' '["postgres", 30]'
}

@test "asyncio: an exhausted pool" {
	start_shop 2
	stage /checkout,10,15
	assert_cause /checkout /checkout lock check_out
	assert_line 'wait for a connection'
}

@test "asyncio: a semaphore in front of the database" {
	start_shop 8
	stage /export,10,30
	assert_cause /export /export lock export
	assert_line 'wait for a turn'
}

@test "asyncio: a slow Redis command" {
	start_shop 2
	stage /jobs,1,20
	assert_cause /jobs /jobs call take_job
	assert_line 'slow command'
}

@test "asyncio: a blocked loop holds up another route" {
	start_shop 2
	stage /report,1,10,20 /health,1,20,30
	assert_cause /report /report sleep block
	assert_cause /health /health queue block
	assert_line 'block the loop'
	assert_cause_has .behind.route '"/report"'
}

@test "asyncio: a slow regular expression" {
	start_shop 2
	stage /search,1,13
	assert_cause /search /search cpu validate
	assert_line backtrack
}

@test "asyncio: garbage collection" {
	start_shop 2
	stage /import,1,13
	assert_cause /import /import gc collect
}

@test "asyncio: a retry with a sleep" {
	start_shop 2
	stage /pay,3,25
	assert_cause /pay /pay sleep retry
	assert_line 'back off'
}

@test "asyncio: a slow query in a handler that runs in the thread pool" {
	start_shop 2
	drive /invoice,1,1
	stage /invoice,1,20 /pay,1,10
	assert_cause /invoice /invoice call load_invoice
	assert_line 'in a thread'
}

@test "asyncio: a computation in a handler that runs in the thread pool" {
	start_shop 2
	drive /thumbnail,1,1
	stage /thumbnail,1,20
	assert_cause /thumbnail /thumbnail cpu resize
}

@test "asyncio: a slow client" {
	start_shop 2
	stage /upload,1,13,0,50
	assert_cause /upload /upload peer ''
}

@test "asyncio: N+1 queries and a retry at once" {
	start_shop 8
	stage /orders/1,2,10 /pay,3,15
	assert_cause /orders/1 /orders/:id call load_items
	assert_cause /pay /pay sleep retry
}

@test "asyncio: a healthy service is fast" {
	start_shop 2
	assert_only_fast /health,2,100,2
}

@test "asyncio: queries are tied to their requests, with a large pool" {
	start_shop 30
	assert_ties /pooled 95
	assert_ties /held 95
}

@test "asyncio: queries are tied to their requests, with an exhausted pool" {
	start_shop 4
	assert_ties /pooled 95
	assert_ties /held 95
}
