#!/usr/bin/env bats
# The files that the tools write: who may read them, and what a failed start leaves.

load ../lib/helpers

setup() {
	require_tracing
	start_target "$FIXTURES/spans"
	let_others_in
	mkdir "$BATS_TEST_TMPDIR/files"
	cd "$BATS_TEST_TMPDIR/files" || return
	ALL=(-o out --timeline timeline --metrics m.prom)
}

brief_run() {
	run -0 spanlat -p "$TARGET" -d 10ms "$@"
}

@test "-o and --timeline are private, new or not, and --metrics follows the umask" {
	umask 0
	brief_run "${ALL[@]}"
	assert_equal "$(stat -c %a out timeline m.prom | xargs)" '600 600 644'
	chmod 666 out timeline
	umask 077
	brief_run "${ALL[@]}"
	assert_equal "$(stat -c %a out timeline m.prom | xargs)" '600 600 600'

	(umask 022 && spanlat -p "$TARGET" -d 10ms -o /dev/stdout >redirected)
	assert_equal "$(stat -c %a redirected)" 644
}

@test "under sudo, cpuflame's private file is the caller's to read and to replace" {
	chmod 1777 .
	for _ in 1 2; do
		SUDO_UID=$(id -u nobody) SUDO_GID=$(id -g nobody) run -0 cpuflame -p "$TARGET" -d 10ms -o f.svg
		assert_output --partial 'The profile is in f.svg'
		assert_equal "$(stat -c '%U %a' f.svg)" 'nobody 600'
	done
}

@test "a file that another user made first in a shared directory is refused" {
	local option

	chmod 1777 .
	"${UNPRIVILEGED[@]}" sh -c 'echo theirs >theirs'
	for option in -o --timeline --metrics; do
		assert_error 1 'belongs to another user|Permission denied' \
			spanlat -p "$TARGET" -d 10ms $option theirs
	done
	assert_equal "$(<theirs)" theirs

	chmod 755 .
	brief_run --json -o theirs
	assert_equal "$(jq -r .type theirs)" summary
}

fail_to_start() {
	run -1 spanlat -p "$TARGET" --start no:such --end no:other "${ALL[@]}"
	run -1 spanlat -p "$TARGET" -o out --metrics m.prom --timeline no/such
	run -1 spanlat -p "$TARGET" -o out --timeline timeline --metrics no/such
	run -1 spanlat "${ALL[@]}" -- ../script
	assert_output --partial 'cannot run'
	run -1 probelist -o out ./no-such
}

@test "a run that fails to start creates no file, and leaves old ones as they were" {
	install -m 755 /dev/stdin ../script <<<'#!/no/such/interpreter'
	fail_to_start
	assert_equal "$(ls)" ''

	umask 022
	tee out timeline m.prom <<<old
	fail_to_start
	assert_equal "$(cat ./* | xargs) $(stat -c %a ./* | xargs)" 'old old old 644 644 644'

	brief_run -o out
	assert_equal "$(<out)" ''
}

@test "one file for two outputs is refused, by whatever names" {
	assert_error 2 'same file' spanlat -p "$TARGET" -o new --timeline ./new
	assert_error 2 'same file' spanlat -p "$TARGET" --metrics new --timeline ../files/new
	assert_equal "$(ls)" ''
	echo old >old
	ln -s old link
	assert_error 2 'same file' spanlat -p "$TARGET" -o link --metrics old
	assert_error 2 'same file' sh -c "spanlat -p $TARGET --timeline old >>old"
	assert_equal "$(<old)" old
	brief_run -o /dev/null --timeline /dev/null
}

@test "two runs cannot keep one --metrics file" {
	start_tool spanlat -p "$TARGET" --metrics m.prom
	assert_error 1 'another run' spanlat -p "$TARGET" --metrics m.prom
	stop_tool
	brief_run --metrics m.prom
}

@test "cpuflame does not say where a profile is that it could not write" {
	run -1 cpuflame -p "$TARGET" -d 10ms -o /dev/full
	assert_output --partial 'No space left'
	refute_output --partial 'The profile is in'
}
