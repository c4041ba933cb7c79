#!/usr/bin/env bats
# cpuflame beside rbspy on a real server, in threads of a forked worker. scripts/test-runtimes
# provides rbspy.
# shellcheck disable=SC2034,SC2154 # The variables are shared with helpers.bash.

load ../lib/helpers
load ../lib/cpuflame

# share FILE METHOD: its percentage of the page's samples, which either tool may have written.
share() {
	local output

	output=$(<"$BATS_TEST_TMPDIR/$1")
	echo $((100 * $(samples ";catalogue .*;$2 ") / $(samples ';catalogue ')))
}

# serve RUBYOPT: starts puma, and profiles it under load while rbspy does.
# rbspy counts time spent waiting for a CPU too, so all run at real-time priority. It must not
# pause the worker: requests then start as a pause ends, in step with its next sample.
serve() {
	local port

	require_tracing
	port=$(free_port)
	start target chrt -r 1 env RUBYOPT="$1" puma -w 1 -t 2:2 -b "tcp://127.0.0.1:$port" \
		"$ROOT/tests/fixtures/stacks/shop.ru"
	TARGET=${PID[target]}
	await_port "$port"
	curl -fsS -o /dev/null "http://127.0.0.1:$port/"
	start_tool cpuflame -p "$TARGET" -F 499 --format folded --buffer-size 64M
	start load chrt -r 2 wrk -t 1 -c 2 -d 8 "http://127.0.0.1:$port/"
	HOME=$BATS_TEST_TMPDIR chrt -r 2 rbspy record --silent --nonblocking -p "$(pgrep -P "$TARGET")" \
		-d 8 -r 500 --format collapsed -f "$BATS_TEST_TMPDIR/theirs"
	collect load
	stop_tool
}

assert_whole() {
	echo "# $(samples '^[^;]*;\[(broken|cut)\]') of $(samples .) stacks are not whole" >&3
	assert_share '^[^;]*;\[(broken|cut)\]' . 0 3
	assert_share ';block in Puma::ThreadPool#spawn_thread .*;Puma::Request#handle_request .*;catalogue ' ';catalogue ' 97 100
}

assert_agrees_with_rbspy() {
	local method ours theirs

	for method in load_items rank render discount; do
		ours=$(share tool.out "$method") theirs=$(share theirs "$method")
		echo "# $method: $ours%, and $theirs% by rbspy" >&3
		((ours > 0 && ours - theirs <= 5 && theirs - ours <= 5))
	done
}

@test "rbspy: 97% of puma's stacks are whole, and its methods have rbspy's shares" {
	serve ''
	assert_whole
	assert_agrees_with_rbspy
}

@test "rbspy: they are whole with YJIT too" {
	serve --yjit
	assert_whole
}
