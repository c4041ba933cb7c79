#!/usr/bin/env bats
# The frames of Debian's interpreters in a guest. `make test-arm64` runs these.

load guest
load ../lib/cpuflame

# profile_script 'INTERPRETER ARGUMENT...' COMMANDS. Emulation is too slow for a higher rate.
profile_script() {
	CAPABILITIES=+sys_admin trace "../usr/bin/$1" "$2" cpuflame --format folded --lines --buffer-size 64M
}

# assert_split CALLERS HEAVY LIGHT
assert_split() {
	echo "# $(samples "$1$2") and $(samples "$1$3") of $(samples .) samples" >&3
	assert_share "$1$2" "$1($2|$3)" 70 80
	assert_share "$1($2|$3)" '_\[j\]|\[(Python|Ruby|PHP)\]' 90 100
}

# at FUNCTION FILE TEXT: a regex for its frame, on the first line of that fixture with the text.
at() {
	echo ";[^; ]*$1 [^;]*/$2:$(grep -Fn -m 1 -- "$3" "$ROOT/tests/fixtures/stacks/$2" | cut -d : -f 1)_.j."
}

@test "Python: 3 to 1, by line" {
	profile_script 'python3 -I -S /fixtures/stacks/guest.py' 25
	assert_split '^python3;_start;.*;Py_BytesMain;.*;<module> [^;]*' \
		"$(at heavy guest.py 'spin(30000)');spin " "$(at light guest.py 'spin(10000)');spin "
}

@test "Ruby: 3 to 1, by line" {
	profile_script 'ruby --disable-gems /fixtures/stacks/split.rb' "$(printf 'main,%.0s' {1..24})main"
	assert_split '^ruby;[^;]*;__libc_start_main;.*;<main> .*;block in split [^;]*' \
		"$(at heavy split.rb 'line: heavy')" "$(at light split.rb 'line: light')"
}

@test "PHP: 3 to 1, by line" {
	profile_script 'php -n /fixtures/stacks/work.php' 'split 25000'
	assert_split '^php;[^;]*;__libc_start_main;.*;zend_execute;.*split [^;]*' \
		"$(at Cart::heavy work.php 'heavy loop')" "$(at Cart::light work.php 'light loop')"
}
