#!/usr/bin/env bats
# The names and types of well-known providers' arguments, and the hints about their silent probes,
# against the real programs.

load ../lib/probesnoop

# run_script FILE OPTION... -- INTERPRETER...: traces the script that is on stdin.
run_script() {
	cd "$BATS_TEST_TMPDIR" || return
	cat >"$1"
	run -0 --separate-stderr probesnoop --json "${@:2}" "$1"
	assert_nothing_lost
}

@test "PostgreSQL: the text of each query, and what it did" {
	local relation database

	start_postgres
	psql -qc 'create table t as select generate_series(1, 9) n'
	relation=$(psql -Atc "select pg_relation_filenode('t')")
	database=$(psql -Atc "select oid from pg_database where datname = 'postgres'")
	start psql psql -At
	ask psql "select 'done';"
	start_tool probesnoop -p "$POSTGRES" --json 'postgresql:*'
	ask psql "select 'done é' from (select n from t order by n offset 8) sorted;"
	ask psql "checkpoint; select 'done';"
	stop_tool
	assert_nothing_lost
	assert_json 'of("event") | map(select(.name == "query__start").args[0])' \
		"[\"select 'done é' from (select n from t order by n offset 8) sorted;\",
		\"checkpoint;\", \"select 'done';\"]"
	assert_hit query__parse__done '{"query": "checkpoint;"}'
	assert_hit statement__status '{"status": "checkpoint;"}'
	assert_hit lwlock__acquire '{"tranche": "ProcArray", "mode": 1}'
	assert_hit lwlock__release '{"tranche": "ProcArray"}'
	assert_hit sort__done '{"external": 0}'
	assert_hit checkpoint__done "{\"buffers\": $(psql -Atc \
		"select setting from pg_settings where name = 'shared_buffers'")}"
	assert_hit buffer__flush__start "{\"database\": $database, \"relation\": $relation, \"block\": 0}"
	assert_hit buffer__read__done "{\"relation\": $relation, \"backend\": -1, \"found\": 1}"
	assert_hit smgr__md__write__done "{\"relation\": $relation, \"bytes\": 8192, \"requested\": 8192}"
}

@test "PostgreSQL: prepared statements do not fire query-start, as the hint says" {
	start_postgres
	echo 'select 1' >"$BATS_TEST_TMPDIR/script"
	start_tool probesnoop -p "$POSTGRES" query-start
	pgbench -n -M prepared -t 101 -f "$BATS_TEST_TMPDIR/script"
	stop_tool
	assert_stderr_matches 'no events .* prepared statements fire query__execute__start'
}

@test "Python" {
	run_script s.py 'python:*' -- "$PYTHON" -S <<-'END'
		import gc, sys
		def twice(x): return 2 * x
		twice(1)
		gc.collect(1)
		sys.audit("known.event")
		try: import nonesuch
		except ImportError: import colorsys
	END
	assert_hit function__return "{\"file\": \"$PWD/s.py\", \"function\": \"twice\", \"line\": 2}"
	assert_hit gc__start '{"generation": 1}'
	assert_hit audit '{"event": "known.event"}'
	assert_hit import__find__load__start '{"module": "nonesuch"}'
	assert_hit import__find__load__done '{"module": "nonesuch", "found": 0}'
	assert_hit import__find__load__done '{"module": "colorsys", "found": 1}'
	assert_json 'any(.name == "line")' false
	assert_stderr_matches 'python:line is left out, because it is reported to crash Python 3.11.0'
}

@test "Python: line works when named in full, and function-entry only with it" {
	local script=$'def twice(x):\n  return 2 * x\ntwice(1)' only=(--filter 'function == twice')

	run_script s.py function-entry "${only[@]}" -- "$PYTHON" -S <<<"$script"
	assert_stderr_matches 'no events .* only while python:line is traced too'
	run_script s.py function-entry python:line "${only[@]}" -- "$PYTHON" -S <<<"$script"
	assert_json 'of("event") | map([.name, .args[2]])' '[["function__entry", 1], ["line", 2]]'
}

@test "Ruby" {
	run_script s.rb 'ruby:*' --filter 'file == s.rb' -- ruby --disable-gems <<-'END'
		class Pet; def feed = Array.new(3) { 1 }.sum; end
		TracePoint.new {}.enable
		Pet.new.feed
		begin; raise ArgumentError; rescue ArgumentError; end
		require 'English'
		load '/dev/null'
		n = 7; "made#{n}".to_sym; [n, n, n, n, n]
	END
	assert_hit object__create '{"class": "Pet", "file": "s.rb", "line": 3}'
	assert_hit method__entry '{"class": "Pet", "method": "feed", "line": 1}'
	assert_hit cmethod__return '{"class": "Array", "method": "sum", "line": 1}'
	assert_hit raise '{"class": "ArgumentError", "line": 4}'
	assert_hit require__entry '{"path": "English", "line": 5}'
	assert_hit find__require__return '{"path": "English", "line": 5}'
	assert_hit load__return '{"path": "/dev/null", "line": 6}'
	assert_hit symbol__create '{"symbol": "made7", "line": 7}'
	assert_hit array__create '{"length": 5, "line": 7}'
	assert_hit parse__begin '{"file": "s.rb", "line": 1}'
}

@test "Ruby: without a TracePoint only methods in C fire, as the hint says" {
	run_script s.rb method-entry -- ruby --disable-gems <<<'def feed = [1].sum; feed'
	assert_stderr_matches 'no events .* only while a TracePoint is enabled'
	run_script s.rb cmethod-entry -- ruby --disable-gems <<<'def feed = [1].sum; feed'
	assert_hit cmethod__entry '{"class": "Array", "method": "sum"}'
}

PHP_SCRIPT='<?php
class Pet { function feed() { throw new RangeException(); } }
try { (new Pet)->feed(); } catch (Exception $e) { trigger_error("fed"); }'

@test "PHP" {
	USE_ZEND_DTRACE=1 run_script s.php 'php:*' -- php -n <<<"$PHP_SCRIPT"
	assert_hit request__startup "{\"file\": \"$PWD/s.php\"}"
	assert_hit compile__file__entry "{\"file\": \"$PWD/s.php\", \"as_given\": \"s.php\"}"
	assert_hit execute__entry "{\"file\": \"$PWD/s.php\", \"line\": 2}"
	assert_hit function__entry '{"class": "Pet", "scope": "::", "function": "feed", "line": 2}'
	assert_hit exception__thrown '{"class": "RangeException"}'
	assert_hit exception__caught '{"class": "RangeException"}'
	assert_json 'any(.name == "error")' false
}

@test "PHP: the probes that need USE_ZEND_DTRACE are those that the hint is for" {
	run_script s.php 'php:*' -- php -n <<<"$PHP_SCRIPT"
	assert_json 'of("event") | map(.name)' \
		'["request__startup", "exception__thrown", "exception__caught", "request__shutdown"]'
	run_script s.php 'function-*' -- php -n <<<"$PHP_SCRIPT"
	assert_stderr_matches 'no events .* only if started with USE_ZEND_DTRACE=1'
}

start_jvm() {
	start_target java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 "$@" "$ROOT/tests/fixtures/snoop/Known.java"
}

@test "the JVM" {
	start_jvm -XX:+DTrace{Method,Alloc,Monitor}Probes
	start_tool probesnoop -p "$TARGET" --json 'hotspot:*'
	ask_target worker
	stop_tool
	assert_nothing_lost
	assert_hit thread__start "{\"name\": \"worker\", \"thread\": $REPLY, \"daemon\": 0}"
	assert_json 'of("event") | map(select(.name == "thread__start") | .tid == .args[2]) | all'
	assert_hit thread__sleep__end '{"interrupted": 0}'
	assert_hit thread__park__begin '{"absolute": 0, "time": 1000}'
	assert_hit method__entry "{\"thread\": $REPLY, \"class\": \"Known\", \"method\": \"work\",
		\"signature\": \"()V\"}"
	assert_hit monitor__wait "{\"thread\": $REPLY, \"class\": \"java/lang/Class\", \"timeout_ms\": 7}"
	assert_hit object__alloc '{"class": "[J", "size": 8016}'
	assert_hit class__loaded "{\"class\": \"Known\$Late\", \"shared\": 0}"
	assert_hit class__initialization__clinit "{\"class\": \"Known\$Late\", \"waited\": 0}"
	assert_hit gc__begin '{"full": 1}'
	assert_hit vmops__begin '{"operation": "GenCollectFull", "mode": 0}'
	assert_hit mem__pool__gc__end '{"manager": "MarkSweepCompact", "pool": "Eden Space", "used": 0}'
}

@test "the JVM: methods, allocations and monitors are silent without their flags" {
	start_jvm
	start_tool probesnoop -p "$TARGET" method-entry object-alloc 'monitor-*'
	ask_target worker
	stop_tool
	assert_output ''
	assert_stderr_matches 'no events .* only with -XX:\+DTrace[A-Za-z]+Probes'
}
