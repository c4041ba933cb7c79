#!/usr/bin/env bats
# cpuflame beside py-spy on a real site. scripts/test-runtimes provides Django, gunicorn and py-spy.
# py-spy samples by the clock, and on a busy machine sees a preempted worker many times in one
# place. A low rate keeps its samples apart.
# shellcheck disable=SC2034,SC2154 # The variables are shared with helpers.bash.

load ../lib/helpers
load ../lib/cpuflame

SOURCES=$ROOT/tests/fixtures/stacks/python

@test "django: 97% of a page's stacks are whole, and its lines have py-spy's shares" {
	local port lines gap ours=$BATS_TEST_TMPDIR/ours theirs=$BATS_TEST_TMPDIR/theirs

	require_tracing
	port=$(free_port)
	start target env PYTHONDONTWRITEBYTECODE=1 HOME="$BATS_TEST_TMPDIR" \
		gunicorn --chdir "$SOURCES" -b "127.0.0.1:$port" shop
	TARGET=${PID[target]}
	await_port "$port"
	curl -fsS -o /dev/null "http://127.0.0.1:$port/"
	start_profile --lines
	start load wrk -t 1 -c 2 -d 50 "http://127.0.0.1:$port/"
	py-spy record -p "$(pgrep -P "$TARGET")" -d 50 -r 47 --gil --full-filenames -f raw -o "$theirs"
	collect load
	stop_tool
	assert_share '^[^;]*;\[(broken|cut)\]|\[Python\]' . 0 3
	assert_share ';Py_BytesMain;.*;Arbiter.spawn_worker .*;SyncWorker.run ' . 97 100
	echo "$output" >"$ours"
	run -0 "$PYTHON" "$SOURCES/compare.py" "$ours" "$theirs" catalogue
	read -r lines gap <<<"$output"
	echo "# $lines lines differ by at most $gap points" >&3
	((lines >= 30 && gap <= 5))
}
