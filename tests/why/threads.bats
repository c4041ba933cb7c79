#!/usr/bin/env bats
# bats file_tags=alone
# --why on servers with a thread or process for each request. tests/incidents has many more cases.

load ../lib/threaded

setup() {
	require_tracing
}

@test "a request in the queue is behind the route and line that held the workers" {
	start_flask --workers 2
	stage /report,4,5 /health,1,4,20
	assert_exact /health queue build_report 'slow report'
	assert_cause_has .behind.route '"/report"'
}

@test "a slow Redis call has its command and line" {
	start_redis
	start_flask --threads 2
	drive /jobs,2,1
	stage /jobs,2,5
	assert_exact /jobs call next_job 'slow Redis'
	assert_cause_has '.call | [.protocol, .statement, .per_operation]' '["redis", "BLPOP ?", 1]'
}
