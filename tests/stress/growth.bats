#!/usr/bin/env bats
# Ten times the job may take ten times the CPU time and the memory. Each test prints its rows of the
# table. Time is given twice that, for noise: what is quadratic takes a hundred times as long.
# shellcheck disable=SC2030,SC2031,SC2034,SC2153,SC2154 # Each test has its own variables, from helpers.bash.

load ../lib/every_tool

ROW='# %-26s %-10s %8s %8s %6s %9s %9s %6s\n'
WATCHING=("${EVERY[@]}")

setup_file() {
	# shellcheck disable=SC2059 # The format is shared with the rows.
	printf "$ROW" JOB RUN 'CPU ms' 'at 10x' ratio 'peak KB' 'at 10x' ratio >&3
}

keep_cost() {
	mv "$RUN.cost" "$RUN.small"
}

ratio() {
	echo "$(($2 / $1)).$(($2 * 10 / $1 % 10))"
}

judge() {
	local ms kb large_ms large_kb

	read -r ms kb <"$RUN.small"
	read -r large_ms large_kb <"$RUN.cost"
	((ms)) || ms=1
	# shellcheck disable=SC2059
	printf "$ROW" "$1" "$RUN" "$ms" "$large_ms" "$(ratio "$ms" "$large_ms")" \
		"$kb" "$large_kb" "$(ratio "$kb" "$large_kb")" >&3
	((large_ms <= 20 * ms && large_kb <= 10 * kb)) || TOO_STEEP+=" $RUN"
}

# grow SIZE WHAT JOB...: JOB, which gets the size as its last argument, has runs begin and end.
grow() {
	TOO_STEEP=
	"${@:3}" "$1"
	each_run keep_cost
	"${@:3}" $((10 * $1))
	each_run judge "$1 $2"
	assert_equal "$TOO_STEEP" ''
}

# crowd COMMAND SIZE, under the runs in $WATCHING.
crowd() {
	start_target "$CROWD"
	start_runs "${WATCHING[@]}"
	ask_target "$1 $2"
	stop_runs assert_consistent
}

@test "events" {
	grow 10000 events crowd work
}

@test "names of spans and paths" {
	RUNS[routes]='httpsnoop --json --hist' RUNS[counts]='probesnoop --json --count --by name span__end'
	WATCHING=(spanlat direct routes counts)
	grow 5000 names crowd names
}

@test "threads" {
	grow 500 threads crowd threads
}

@test "processes at once" {
	grow 100 processes crowd processes
}

@test "forks in turn" {
	grow 300 forks crowd storm
}

@test "open connections" {
	WATCHING=(sockets)
	grow 900 connections crowd connections
}

# explained COMMAND SIZE: the same with queries, each of which must be counted.
explained() {
	start_target "$CROWD"
	ask_target query
	start_runs "${WATCHING[@]}"
	ask_target "$1 $2"
	stop_runs assert_counted "$2"
}

@test "dbsnoop and --why: routes, spans and statements" {
	WATCHING=("${EXPLAINERS[@]}")
	grow 5000 names explained names
}

@test "dbsnoop, --why and sampled waits: threads" {
	WATCHING=("${EXPLAINERS[@]}" "${WAITS[@]}")
	grow 400 threads explained threads
}

@test "dbsnoop and --why: open connections" {
	WATCHING=(dbsnoop db_why http_why route)
	grow 450 'pairs of connections' explained connections
}

@test "loads of one library" {
	build_library
	grow 300 'loads of a library' crowd reload
}

@test "libraries" {
	build_library
	grow 100 libraries crowd libraries
}

# A target with that many more sites, each with a variable of its own as its argument, and ten times
# as many functions, each of which claims to reach over all the sites.
sites() {
	local operand='8@v%d(%%rip)'

	[[ $HOSTTYPE == x86_64 ]] || operand='8@[v%d]'
	awk -v count="$1" -v operand="$operand" 'BEGIN {
		print ".text\nfirst:"
		for (i = 0; i < count; i++) {
			printf "s%d: nop\n.pushsection .note.stapsdt,\"\",%%note\n", i
			printf ".balign 4\n.4byte 8, 2f - 1f, 3\n.asciz \"stapsdt\"\n1: .8byte s%d, 0, 0\n", i
			printf ".asciz \"many\", \"p%d__start\", \"" operand "\"\n", i, i
			print "2: .balign 4\n.popsection"
			printf ".pushsection .data\nv%d: .8byte 0\n.popsection\n", i
		}
		for (i = 0; i < 10 * count; i++)
			printf ".type f%d, %%function\n.set f%d, first\n.size f%d, . - first\n", i, i, i
	}' >many.s
	gcc -pthread -Wa,--noexecstack -o "$CROWD-$1" many.s "$BUILD/obj/tests/fixtures/crowd.o"
	start_target "$CROWD-$1"
	RUNS[probesnoop]='probesnoop --json span__end many:p1*'
	start_runs "${EVERY[@]}"
	ask_target 'work 1009'
	stop_runs assert_counted 1009
	capped listing probelist --sites "$CROWD-$1" >listing.out
	RUNNING+=(listing)
}

@test "sites and symbols" {
	grow 3000 'sites in a file' sites
}

perf_map() {
	start_jit target
	awk -v count="$1" -v last="$ENTRY last" \
		'BEGIN { while (count--) printf "%x 10 f%d\n", 16 * count + 16, count; print last }' >"$MAP"
	start_runs cpuflame
	ask_target 'generated 100'
	stop_runs assert_output --partial ';last_[j];heavy'
}

@test "lines of a perf map" {
	grow 200000 'lines of a perf map' perf_map
}
