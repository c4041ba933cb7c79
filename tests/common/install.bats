#!/usr/bin/env bats
# What comes with the tools: help, man pages, `make install` and the demo.

load ../lib/helpers

run_make() {
	run --separate-stderr make -C "$ROOT" "$@"
}

# The tools are built; --old-file keeps a make that root runs from building them again.
run_make_on_stage() {
	run_make --old-file all BUILD="$BUILD" DESTDIR="$BATS_TEST_TMPDIR/stage" PREFIX=/opt/pk "$1"
	assert_success
}

group_has_ended() {
	! pgrep --pgroup "$1" --runstates D,R,S,T >/dev/null
}

@test "-h and -V answer on stdout" {
	local tool

	for tool in "$BUILD"/bin/*; do
		run -0 --separate-stderr "$tool" -h
		assert_output --regexp "[Ee]xamples.*${tool##*/} "
		assert_equal "${stderr?}" ''
		run -0 --separate-stderr "$tool" -V
		assert_output --regexp "^${tool##*/} \(probekit\) [0-9]+\.[0-9]+\.[0-9]+$"
	done
}

@test "every option in -h is in the tool's man page or in probekit(7)" {
	local tool option

	for tool in "$BUILD"/bin/*; do
		output=$(sed -E 's/\\-/-/g; s/Fl -/--/g' "$ROOT/man/${tool##*/}.8" "$ROOT/man/probekit.7")
		for option in $("$tool" -h | grep -oP '^ +(-., )?\K--[a-z-]+'); do
			grep -qE -- "$option([^a-z-]|$)" <<<"$output" || fail "${tool##*/} $option is in neither"
		done
	done
}

@test "every option in a tool's man page is in its -h" {
	local tool option

	for tool in "$BUILD"/bin/*; do
		output=$("$tool" -h)
		while read -r option; do
			assert_output --regexp " -$option( |$|"$'\n'")"
		done < <(grep -oP '^\.It .*Fl \K-[a-z-]+' "$ROOT/man/${tool##*/}.8")
	done
}

@test "completions offer a tool's own options and their values" {
	local tool

	complete_after() {
		bash -c 'source <(spanlat --completions bash); _spanlat spanlat "$2" "$1"; echo "${COMPREPLY[*]}"' - "$@"
	}
	assert_equal "$(complete_after spanlat --sta)" '--start --stack'
	assert_equal "$(complete_after --scale l)" 'linear log2'
	[[ " $(complete_after -p $$) " == *" $$ "* ]]
	for tool in "$BUILD"/bin/*; do
		"$tool" --completions bash | bash -n
		# zsh reads the script, and hands _arguments a specification for each option.
		run -0 zsh -fc "_arguments() { print -l -- \"\$@\" }; source <('$tool' --completions zsh)"
		assert_equal "$(grep -c '^\*--' <<<"$output")" "$("$tool" -h | grep -cP '^ +(-., )?--[a-z]')"
	done
}

@test "make install honours DESTDIR and PREFIX, and make uninstall undoes it" {
	local prefix=$BATS_TEST_TMPDIR/stage/opt/pk tool

	run_make_on_stage install
	for tool in "$BUILD"/bin/*; do
		cmp "$tool" "$prefix/bin/${tool##*/}"
		assert [ -s "$prefix/share/man/man8/${tool##*/}.8" ]
	done
	assert [ -s "$prefix/share/man/man7/probekit.7" ]
	cmp "$ROOT/docs/limits.md" "$prefix/$(grep -o 'share/.*limits.md' "$ROOT/man/probekit.7")"
	run -0 "$prefix/bin/probelist" "$FIXTURES/spans"

	run_make_on_stage uninstall
	assert_equal "$(find "$BATS_TEST_TMPDIR/stage" -type f)" ''
}

@test "make names a dependency that is missing" {
	run_make BUILD="$BATS_TEST_TMPDIR/build" BPFTOOL=no-such-bpftool
	assert_failure
	assert_stderr_matches 'apt-get install bpftool'
}

@test "make help lists the targets" {
	run_make help
	assert_equal "$(cut -d ' ' -f 1 <<<"$output" | grep -cxE 'all|demo|test|lint|install|clean')" 6
}

@test "the demo shows the tools at work and leaves nothing running" {
	require_tracing
	start demo env BUILD="$BUILD" "$ROOT/scripts/demo"
	collect demo
	assert_success
	assert_line --regexp ' queue +behind GET /report, in .*server.js:13'
	assert_line --regexp ' 404 .* GET +/missing$'
	assert_line '@us[GET, /slow]:'
	assert_line --regexp 'minor.* samples '
	assert_line --regexp ' jobs +jobs +commit +commit__start$'
	assert_line --partial 'sort latency: samples 200 '
	await group_has_ended "${PID[demo]}"
}
