#!/usr/bin/env bats
# bats file_tags=alone
# --why on PHP, under PHP-FPM and in Apache.

load ../lib/threaded

setup() {
	require_tracing
}

@test "FPM: a healthy service" {
	start_fpm
	assert_healthy 1
}

@test "FPM: N+1 queries" {
	start_postgres_with_items
	start_fpm
	drive /orders,2,2
	stage /orders,2,11
	assert_exact /orders call orders N+1
	assert_cause_has '.call | [.protocol, .per_operation]' '["postgres", 23]'
}

@test "FPM: saturated workers" {
	start_fpm
	stage /report,4,7 /health,1,5,20
	assert_exact /health queue report 'slow report'
	assert_cause_has .behind.route '"/report"'
}

@test "FPM: a slow regex" {
	start_fpm
	stage /search,1,11
	assert_exact /search cpu search regex
}

@test "Apache: a sleep" {
	start_apache
	stage /report,2,7
	assert_exact /report sleep report 'slow report'
}

@test "Apache: a file lock" {
	start_apache
	stage /cart,2,23
	assert_json 'of("cause") | map(select(.part == "lock"))[0].line' "$(line_of shop.php 'file lock')"
}

@test "Apache: saturated workers" {
	start_apache
	stage /report,4,7 /health,1,5,20
	assert_exact /health queue report 'slow report'
	assert_cause_has .behind.route '"/report"'
}
