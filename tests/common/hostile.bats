#!/usr/bin/env bats
# What a target controls cannot hang a tool, crash it, or make it read or write another file.
# Every link here leads to a decoy that the test has made.
# shellcheck disable=SC2030,SC2031,SC2154 # Each test has its own variables, from helpers.bash.

load ../lib/every_tool

ODD=$'\e[2J\r\x9b\xff"\\<&\a'

@test "nothing but a plain file of the process's user is read as its perf map" {
	local plant

	start_jit target
	cd "${MAP%/*}"
	echo "$ENTRY secret" >decoy
	mknod zeroes c 1 5
	mkfifo pipe
	for plant in 'ln -s decoy' 'ln -s zeroes' 'ln -s pipe' 'ln decoy' 'install -o nobody decoy' \
		'cp -a zeroes' mkfifo; do
		rm -f "$MAP"
		$plant "$MAP"
		start_tool cpuflame -p "$TARGET" -F 999 --format folded
		ask_target 'generated 50'
		stop_tool
		assert_stderr_matches 'is not a plain file'
		assert_output --partial ';[unknown];heavy;spin'
		refute_output --partial secret
	done
}

@test "a program that is cut short, or whose sections lie past its end" {
	survive_spoiled cut-in-table
	survive_spoiled cut-before-table
	survive_spoiled sections-past-end
}

@test "files that are mapped as code and are no such thing" {
	local length

	start_target "$CROWD"
	start_runs "${EVERY[@]}"
	for length in 0 3 4 63 64 500 5000; do
		cp "$CROWD" $length
		truncate -s $length $length
		ask_target "map $length"
	done
	ask_target 'work 101'
	stop_runs assert_counted 101
}

@test "a library that is truncated while it is traced, before its symbols are read" {
	build_library
	start_target "$CROWD"
	ask_target 'library 1'
	start_runs probesnoop spanlat gclat -- --stack
	add_runs httpsnoop sockets probelist cpuflame
	each_run signal_tool STOP
	ask_target 'library 101'
	truncate -s 100 crowd.so
	each_run signal_tool CONT
	ask_target 'work 101'
	stop_runs assert_counted 202
}

@test "a debug link to a FIFO, a device or another program's symbols is not followed" {
	local plant

	objcopy --only-keep-debug "$CROWD" symbols
	objcopy --strip-all --add-gnu-debuglink=symbols "$CROWD"
	run -0 capped file probelist --json "$CROWD" span__end
	assert_json '.[0].sites[0].function' '"pk_i_span_end"'

	cp "$FIXTURES/sdk/direct" decoy
	mknod zeroes c 1 5
	start_target "$CROWD"
	for plant in mkfifo 'ln -s zeroes' 'ln -s decoy'; do
		rm symbols
		$plant symbols
		run -0 capped file probelist --json "$CROWD" span__end
		assert_json '.[0].sites[0].function' null
		start_runs gclat sockets cpuflame
		ask_target 'work 1009'
		stop_runs assert_counted 1009
		run -1 grep -c ';main;' cpuflame.out
	done
}

# In the name of a directory, a file, a process, a span, a URL, a provider, a probe and a function.
start_odd_target() {
	local program=$PWD/$ODD$'\n'/$ODD

	mkdir "${program%/*}"
	objcopy --redefine-sym "work=$ODD" --redefine-sym "pk_i_span_end=x$ODD" "$CROWD" "$program"
	LC_ALL=C sed -i 's/probekit\x00http__begin/\x1b[2J\r\x9b\xff"\x00\x1b[2J\r\n\x9b\xff"<\\/g' "$program"
	start_target "$program" "$ODD"
}

# assert_printable FILE...: they are UTF-8, and have no control character but the end of a line.
assert_printable() {
	run -1 env LC_ALL=C.UTF-8 grep -avxP '[^\p{Cc}]*' "$@"
}

@test "odd bytes in every name reach no terminal" {
	local name

	start_odd_target
	for name in "${COUNTERS[@]}"; do RUNS["$name"]=${RUNS[$name]/--json/}; done
	RUNS[probesnoop]='probesnoop --stack *:*'
	RUNS[probelist]='probelist --hits --sites'
	RUNS[routes]='httpsnoop --hist' RUNS[top]='httpsnoop --top'
	start_runs "${EVERY[@]}" routes top -- --verbose
	ask_target 'work 1009'
	stop_runs
	for name in probesnoop spanlat direct httpsnoop probelist cpuflame routes top; do
		assert grep -qF '\x1b[2J' $name.out
	done
	assert_printable ./*.out ./*.err
}

@test "nor do they break JSON, metrics, a timeline or a graph" {
	local name

	start_odd_target
	RUNS[cpuflame]='cpuflame --frequency 999'
	start_runs spanlat gclat httpsnoop -- --metrics @.prom --timeline @.json
	add_runs probesnoop probelist direct cpuflame
	ask_target 'work 1009'
	stop_runs assert_counted 1009
	assert_printable ./*.{out,err,prom,json}
	for name in spanlat gclat httpsnoop; do
		jq -e 'length > 1009' $name.json
		promtool check metrics <$name.prom
	done
	jq -c . {spanlat,gclat,httpsnoop,probesnoop,probelist,direct}.out >/dev/null
	"$PYTHON" -c 'import xml.etree.ElementTree as tree; tree.parse("cpuflame.out")'
}

# plant TARGET LINK: as another user would.
plant() {
	ln -s "$1" "$2"
	chown -h nobody "$2"
}

@test "no option of any tool writes through a planted link" {
	local name option path tried=0

	mkdir decoys
	echo untouched >decoys/old
	plant decoys/old to-file
	plant decoys/new to-nothing
	plant decoys to-directory
	ln -s to-file ours-to-theirs
	ln decoys/old hard
	start_target "$CROWD"
	for name in probelist probesnoop spanlat gclat httpsnoop cpuflame; do
		for option in $($name --help | grep -oP -- '--[a-z]+(?= FILE)' | sort -u); do
			for path in to-file to-nothing to-directory/{old,new} ours-to-theirs hard; do
				# --metrics renames a new file into the place, which leaves the old one as it was.
				[[ $option$path != --metricshard ]] || continue
				# shellcheck disable=SC2086 # A tool and its options.
				assert_error 1 'planted|not a plain file' ${RUNS[$name]} -p "$TARGET" -d 10ms \
					"$option" $path
			done
			((++tried))
		done
	done
	assert [ $tried -ge 12 ]
	assert_equal "$(grep -r '' decoys)$(ls decoys)" decoys/old:untouchedold
}

@test "nor do the files that a tool names by itself" {
	echo untouched >decoy
	start_target "$CROWD"
	plant decoy flame.svg
	run -1 script -qec "cpuflame -p $TARGET -d 10ms" /dev/null
	assert_output --partial planted

	run -0 sh -c 'ln -s decoy m.prom.$$.new && chown -h nobody m.prom.$$.new &&
		exec spanlat -p "$1" -d 10ms --metrics m.prom' - "$TARGET"
	assert_equal "$(<decoy)" untouched
}

@test "the user's own links are followed" {
	mkdir real
	ln -s real directory
	ln -s "$PWD/directory/report" file
	probelist -o file "$CROWD"
	run -0 probelist -o /dev/stdout "$CROWD"
	assert_output "$(<real/report)"
	ln -s loop loop
	assert_error 1 'Too many levels' probelist -o loop "$CROWD"
}
