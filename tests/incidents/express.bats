#!/usr/bin/env bats
# --why on Express, with pg's pool and a Redis client. Debian's packages of these install only
# beside Debian's own Node, so they come from npm.

# bats file_tags=alone

load ../lib/helpers
load ../lib/incident
load ../lib/loops
load ../lib/postgres
load ../lib/redis

setup_file() {
	export NODE_PATH=$BATS_FILE_TMPDIR/node_modules
	npm install --silent --ignore-scripts --prefer-offline --prefix "$BATS_FILE_TMPDIR" \
		express@4.21.2 pg@8.13.1 redis@4.7.0
}

# start_shop POOL_SIZE
start_shop() {
	require_tracing
	start_tcp_postgres
	start_redis
	start_downstream
	PORT=$(free_port)
	start_target env REDIS_PORT="$REDIS_PORT" JOURNAL="$BATS_TEST_TMPDIR/journal" \
		node --expose-gc "$WHY_FIXTURES/shop.js" "$PORT" "$1" "$HTTP_PORT" "$OTHER_PORT"
	drive /health,1,20
}

assert_line() {
	assert_cause_has .line "$(line_of shop.js "$1")"
}

@test "express: N+1 queries through pool.query, from a few requests" {
	start_shop 4
	stage /orders/1,1,5,100
	assert_cause /orders/1 /orders/:id call loadItems
	assert_line 'each item'
	assert_cause_has '.call | [.protocol, .per_operation]' '["postgres", 50]'
}

@test "express: N+1 queries on a client that is checked out" {
	start_shop 4
	stage /cart,2,10
	assert_cause /cart /cart call loadCart
	assert_line 'each line'
	assert_cause_has .call.per_operation 20
}

@test "express: an exhausted pool, whose clients are checked out" {
	start_shop 2
	stage /checkout,10,15
	assert_cause /checkout /checkout lock checkOut
	assert_line 'wait for a client'
}

@test "express: an exhausted pool, under pool.query" {
	start_shop 2
	stage /stock,10,15
	assert_cause /stock /stock lock countStock
	assert_line 'wait for the pool'
}

@test "express: a slow Redis command" {
	start_shop 2
	stage /jobs,1,30
	assert_cause /jobs /jobs call takeJob
	assert_line 'slow command'
	assert_cause_has .call.protocol '"redis"'
}

@test "express: a blocked loop holds up another route" {
	start_shop 2
	stage /report,1,10,20 /health,1,20,30
	assert_cause /report /report cpu dedupe
	assert_cause /health /health queue dedupe
	assert_cause_has .behind.route '"/report"'
}

@test "express: a slow regular expression" {
	start_shop 2
	stage /search,1,20
	assert_cause /search /search cpu validate
	assert_line backtrack
}

@test "express: garbage collection" {
	start_shop 2
	drive /import,1,1
	stage /import,1,20
	assert_cause /import /import gc collect
}

@test "express: a retry with a sleep" {
	start_shop 2
	stage /pay,1,13
	assert_cause /pay /pay sleep retry
	assert_line 'back off'
}

@test "express: a synced write in libuv's pool, while another route's timers run" {
	[[ $(stat -f -c %T "$BATS_TEST_TMPDIR") != tmpfs ]] || skip "the test's directory is on no disk"
	start_shop 2
	stage /save,1,30 /pay,2,10
	assert_cause /save /save disk save
	assert_line flush
	assert_cause /pay /pay sleep retry
}

@test "express: a hash in libuv's pool, while another route's timers run" {
	start_shop 2
	stage /login,1,30 /pay,2,10
	assert_cause /login /login cpu hashPassword
	assert_line derive
	assert_cause /pay /pay sleep retry
}

@test "express: a hash in libuv's pool, while a background task makes queries" {
	start_shop 2
	drive /metrics,1,1
	stage /login,1,30
	assert_cause /login /login cpu hashPassword
	assert_line derive
}

@test "express: a slow child process" {
	start_shop 2
	stage /invoice,2,10
	assert_cause /invoice /invoice call printInvoice
	assert_line 'run a command'
}

@test "express: a slow downstream service" {
	start_shop 2
	drive /quote,3,3
	stage /quote,3,13
	assert_cause /quote /quote call fetchRates
	assert_line 'ask downstream'
	assert_cause_has '.call | [.peer, .route]' "[\"127.0.0.1:$HTTP_PORT\", \"/rates\"]"
}

@test "express: a slow service with an unknown protocol" {
	start_shop 2
	stage /legacy,1,30 /pay,1,10
	assert_cause /legacy /legacy call askLegacy
	assert_line 'unknown protocol'
	assert_cause_has '.call | [.protocol, .peer]' "[null, \"127.0.0.1:$OTHER_PORT\"]"
}

@test "express: a slow client" {
	start_shop 2
	stage /upload,1,13,0,50
	assert_cause /upload /upload peer ''
}

@test "express: N+1 queries and a retry at once" {
	start_shop 8
	stage /orders/1,2,10 /pay,3,15
	assert_cause /orders/1 /orders/:id call loadItems
	assert_cause /pay /pay sleep retry
}

@test "express: a healthy service is fast" {
	start_shop 2
	assert_only_fast /health,2,100,2
}

@test "express: queries are tied to their requests, with a large pool" {
	start_shop 30
	assert_ties /pooled 95
	assert_ties /held 95
	CALLS=1 assert_ties /cached 95 get ttl pttl type exists strlen llen lpop rpop scard spop smembers hlen \
		hkeys hvals hgetall zcard xlen persist dump
}

@test "express: queries are tied to their requests, with an exhausted pool" {
	start_shop 4
	assert_ties /pooled 95
	assert_ties /held 95
}

@test "node: HTTP calls are tied to their requests, with an exhausted agent" {
	require_tracing
	start_downstream
	PORT=$(free_port)
	start_target node "$WHY_FIXTURES/gateway.js" "$PORT" "$HTTP_PORT" "$OTHER_PORT"
	assert_ties /tie 95
}
