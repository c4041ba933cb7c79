#!/usr/bin/env bats
# PHP's frames. scripts/test-runtimes repeats the tests that begin with "php: " on other releases.
# shellcheck disable=SC2030,SC2031,SC2154 # Each test has its own variables, from helpers.bash.

# bats file_tags=alone

load ../lib/helpers
load ../lib/cpuflame

WORK=$ROOT/tests/fixtures/stacks/work.php
OPCACHE=(-d opcache.enable_cli=1 -d opcache.file_update_protection=0)
NATIVE='(;[^; ]+)*'

setup() {
	require_tracing
}

# frame FUNCTION COMMENT: a regular expression for that function, on the line with that comment.
frame() {
	echo ";[^; ]*$1 $WORK:$(grep -n "// $2\$" "$WORK" | cut -d: -f1)_\\[j\\]"
}

# assert_split HEAVY LIGHT: the frames of the two callees.
assert_split() {
	local main heavy light

	main="^php;[^;]*;__libc_start_main[ ;].*;zend_execute$(frame '\{main\}' 'calls the function')"
	heavy=$main$(frame split 'calls heavy')$1
	light=$main$(frame split 'calls light')$2
	assert_share "$heavy" "$heavy|$light" 70 80
	assert_share "$heavy|$light" . 95 100
}

assert_split_by_line() {
	assert_split "$(frame Cart::heavy 'heavy loop')" "$(frame Cart::light 'light loop')"
}

@test "php: 3 to 1 by class, function, file and line" {
	start_target php -n "$WORK"
	profile "split 1200" --lines
	assert_split_by_line
}

@test "php: the same with opcache" {
	start_target php "${OPCACHE[@]}" -d opcache.jit=disable "$WORK"
	grep -q 'rw-s .*/dev/zero' "/proc/$TARGET/maps"
	profile "split 1200" --lines
	assert_split_by_line
}

@test "php: code from the JIT has its callers, and no stale line" {
	local mode

	for mode in tracing function; do
		start_target php "${OPCACHE[@]}" -d opcache.jit=$mode -d opcache.jit_buffer_size=16M "$WORK"
		profile "split 1200" --lines
		assert_split ";[^; ]*Cart::heavy ${WORK}_" ";[^; ]*Cart::light ${WORK}_"
	done
}

@test "php: a callback stands on the native code that calls it" {
	local outer

	outer="$(frame callback 'calls array_map');array_map_\\[j\\]$NATIVE;zend_call_function"
	start_target php -n "$WORK"
	profile "callback 400" --lines
	assert_all "$outer$(frame digest 'calls md5');md5_\\[j\\]$NATIVE;PHP_MD5Update" PHP_MD5Update
}

@test "php: the order holds while a callback is entered and left" {
	start_target php -n "$WORK"
	profile "flicker 400"
	assert_share "^php;[^;]*;__libc_start_main;.*;zend_execute;\\{main\\} [^;]*;[^;]*flicker [^;]*;array_map_.*;zend_call_function" ';zend_call_function' 99 100
	assert_equal "$(samples 'tiny ')" "$(samples ';zend_call_function;[^;]*tiny ')"
	assert_equal "$(samples 'tiny .*;zend_call_function')" 0
}

@test "php: generators and fibers stand on what resumed them" {
	start_target php -n "$WORK"
	profile "generator 400"
	assert_share "^php;[^;]*;__libc_start_main;.*generator [^;]*$NATIVE;zend_generator_resume;[^;]*produce [^;]*;[^;]*split " 'split ' 99 100
	profile "fiber 400"
	assert_share "^php;\\{main\\} [^;]*;[^;]*fiber [^;]*;Fiber::start_\\[j\\]$NATIVE;[^;]*split " 'split ' 99 100
}

@test "php: a deep stack is whole or marked" {
	start_target php -n "$WORK"
	profile "shallow 400"
	assert_all '^php;[^;]*;__libc_start_main;.*shallow [^;]*(;[^;]*descend [^;]*){100};[^;]*Cart::light' 'Cart::light'
	profile "deep 400" --stack-depth 1024
	# The 256 frames include that of abs(), while it runs.
	assert_all '^php;\[cut\](;[^;]*descend [^;]*){254};([^;]*descend [^;]*;[^;]*Cart::light|[^;]*Cart::light [^;]*;abs_)' 'Cart::light'
}

@test "php: a compiled regular expression has its callers, and no invented ones" {
	local callers compiled=';\[unknown\]( |;[^;]*_.k.)'

	callers="$(frame '\{main\}' 'calls the function')$(frame search 'calls preg_match')"
	start_target php -n "$WORK"
	profile "search 400" --lines
	assert_all "^php;([^;]*;__libc_start_main[ ;].*;zend_execute|\\[broken\\])$callers(;preg_match_.j.)?$NATIVE$compiled" "$compiled"
	[[ $(uname -m) == x86_64 ]] || return 0
	assert_share "^php;[^;]*;__libc_start_main[ ;].*$callers(;preg_match_.j.)?$NATIVE;php_pcre_match_impl$NATIVE;pcre2_(jit_)?match_8$NATIVE$compiled" "$compiled" 97 100
}

@test "php: a wait has the line that it began on" {
	start_target php -n "$WORK"
	profile "nap 200" --lines --off-cpu
	assert_all "^php;.*$(frame '\{main\}' 'calls the function')$(frame nap 'calls usleep');usleep_.*nanosleep" nanosleep
}

@test "php: --stack has the line of the call" {
	local script=$BATS_TEST_TMPDIR/sweep.php

	printf '%s\n' '<?php class Heap { static function sweep() {' \
		'$a = new Heap(); @$a->a = $a; unset($a);' \
		'gc_collect_cycles(); } }' \
		'fgets(STDIN, 2 + !print("ready\n"));' \
		'Heap::sweep(); echo "done\n"; stream_get_contents(STDIN);' >"$script"
	start_target php -n "$script"
	start_tool gclat -p "$TARGET" --slower 0 --stack
	ask_target ""
	stop_tool
	assert_output --regexp "gc_collect_cycles\\s+Heap::sweep $script:3\\s+\\{main\\} $script:5\\s+zend_execute"
}

@test "an unknown release of PHP has native frames, and one warning" {
	local php=$BATS_TEST_TMPDIR/php

	LC_ALL=C sed -E 's/API20[0-9]{6},NTS/API20990101,NTS/g' "$(command -v php)" >"$php"
	chmod +x "$php"
	start_target "$php" -n "$WORK"
	profile "split 400"
	assert_share '^php;[^;]*;__libc_start_main;.*;zend_execute;execute_ex' . 95 100
	assert_equal "$(grep -c 'this build of PHP is unknown' <<<"$stderr")" 1
}

# write_page LETTER: the pages differ only in their letter, so PHP puts each where the last one was.
write_page() {
	cat >"$BATS_TEST_TMPDIR/page_$1.php" <<-END
		<?php class View_$1 { static function draw_$1(\$depth) {
		if (\$depth) return self::draw_$1(\$depth - 1);
		for (\$i = 0; \$i < 800000; \$i++) \$depth = (\$depth * 31 + \$i) % 1000003; } }
		View_$1::draw_$1(2); echo "drawn";
	END
}

# profile_fpm OPTION...: its workers are replaced every 20 requests.
profile_fpm() {
	local socket=$BATS_TEST_TMPDIR/socket letter file whole=

	printf '%s\n' 'error_log = /proc/self/fd/2' '[www]' "listen = $socket" 'pm = static' \
		'pm.max_children = 2' 'pm.max_requests = 20' >"$BATS_TEST_TMPDIR/fpm.conf"
	for letter in {a..h}; do
		write_page "$letter"
		file=$BATS_TEST_TMPDIR/page_$letter.php
		whole+="|\\{main\\} $file:4_.j.(;View_$letter::draw_$letter $file:2_.j.){2}"
		whole+=";View_$letter::draw_$letter $file:3_"
	done
	start fpm /usr/sbin/php-fpm[0-9]* -F -O -R -y "$BATS_TEST_TMPDIR/fpm.conf" "$@"
	await_line fpm.err 'ready to handle connections'
	TARGET=${PID[fpm]}
	start_profile --lines
	for letter in {a..h}{,,,,,,,,,}; do
		echo "$letter"
	done | shuf | while read -r letter; do
		[[ $(SCRIPT_FILENAME=$BATS_TEST_TMPDIR/page_$letter.php REQUEST_METHOD=GET \
			cgi-fcgi -bind -connect "$socket" </dev/null) == *drawn ]]
	done
	stop_tool
	kill "$TARGET"
	assert_share "^[^;]*;_start;.*;zend_execute;(${whole#|})" ';zend_execute;' 97 100
	assert_share '^[^;]*;_start;' . 97 100
	assert_equal "$(samples '\[PHP\]')" 0
	assert_equal "$(samples 'page_(.)\.php')" "$(samples '\{main\} [^;]*page_(.)\.php[^;]*(;View_\1::draw_\1 [^;]*page_\1\.php[^;]*)*(;[^; ]*( [^;]*\.[chS]:[0-9]+)?)* [0-9]+$')"
}

@test "PHP-FPM has whole stacks, though requests reuse the memory of other scripts" {
	profile_fpm -d opcache.enable=0
}

@test "PHP-FPM has whole stacks with opcache" {
	profile_fpm -d opcache.enable=1 -d opcache.file_update_protection=0
}
