#!/usr/bin/env bats
# dbsnoop on more of Redis's drivers. Counts are checked against the server's own.

load ../lib/helpers
load ../lib/redis

@test "Ruby's client" {
	require_tracing
	start_redis
	run -0 --separate-stderr dbsnoop --json -- ruby -r redis -e 'redis = Redis.new(port: ARGV[0])
		redis.pipelined { |pipeline| 31.times { |i| pipeline.set("secret#{i}", i) } }
		redis.multi { |transaction| transaction.incr("secret1") }
		redis.eval("return {1, {2, 3}}")' "$REDIS_PORT"
	assert_json 'of("query") | tally(.statement | rtrimstr(" ?"))' "$(redis_command_counts)"
	assert_json 'of("query") | map([.role, .protocol, .outcome]) | unique' '[["client", "redis", "complete"]]'
	assert_nothing_lost
	refute_output --partial secret
}
