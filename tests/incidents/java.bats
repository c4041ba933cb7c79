#!/usr/bin/env bats
# bats file_tags=alone
# --why on Tomcat, and on the JDK's server with a pool of threads.

load ../lib/threaded

setup() {
	require_tracing
}

@test "Tomcat: a healthy service" {
	start_java TomcatShop 4
	drive /health,2,500
	assert_healthy 2
}

@test "Tomcat: an exhausted connection pool" {
	start_postgres_with_items -c ssl=off
	start_java TomcatShop 10
	drive /connect,1,1
	stage /orders,5,11,1
	assert_exact /orders lock loadOrders pool
}

@test "Tomcat: a contended monitor" {
	start_java TomcatShop 10
	stage /ledger,5,11,1
	assert_exact /ledger lock updateLedger monitor
}

@test "Tomcat: saturated threads" {
	start_java TomcatShop 2
	stage /report,4,7 /health,1,5,20
	assert_exact /health queue buildReport 'slow report'
	assert_cause_has .behind.route '"/report"'
}

@test "Tomcat: garbage collection" {
	start_java TomcatShop 4
	drive /import,1,1
	stage /import,1,11
	assert_exact /import gc importRows GC
}

@test "JDK: a slow query" {
	start_postgres_with_items -c ssl=off
	start_java Shop 4
	drive /connect,2,1
	drive /stock,2,1
	stage /stock,2,11
	assert_exact /stock call countStock query
	assert_cause_has '.call | [.protocol, .per_operation]' '["postgres", 1]'
}

@test "JDK: saturated threads" {
	start_java Shop 2
	stage /report,4,7 /health,1,5,20
	assert_exact /health queue buildReport 'slow report'
	assert_cause_has .behind.route '"/report"'
}

@test "JDK: open in a wait that never ends" {
	start_java Shop 4
	start_tool httpsnoop -p "$TARGET" --why --json
	hang /deadlock
	await_open 1
	stop_tool
	assert_stuck '"/deadlock"' lock Shop.deadlock 'never filled' exact
}

@test "JDK: retries with sleeps that are shorter than the time between samples" {
	start_java Shop 2
	stage /status,2,11
	assert_exact /status sleep pollStatus retry
}

@test "JDK: a slow downstream service, through a client with threads of its own" {
	start_downstream
	start_java Shop 2
	drive /quote,2,1
	stage /quote,2,7
	assert_cause /quote /quote call fetchQuote
	assert_cause_has .line "$(line_of Shop.java downstream)"
	assert_cause_has '.call | [.route, .per_operation]' '["/report", 1]'
}

@test "Tomcat: a slow client" {
	start_java TomcatShop 4
	stage /upload,2,11,0,50
	assert_exact /upload peer receiveUpload 'slow client'
}

@test "Tomcat: stuck since before the run" {
	start_java TomcatShop 4
	hang /deadlock
	drive /report,1,3
	start_tool httpsnoop -p "$TARGET" --why --json
	await_open 1
	stop_tool
	assert_stuck null lock Shop.deadlock 'never filled' shared
}
