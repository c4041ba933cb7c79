# Helpers for tests that run all the tools at once on one target, fixtures/crowd.c. Each tool has a
# time limit and, in `make stress`, a memory limit.

# shellcheck disable=SC2034,SC2154 # Variables go to the tests, and come from helpers.bash.

load "${BASH_SOURCE[0]%/*}/helpers.bash"

# The command line of each "run". All but cpuflame count one event for each call of work().
declare -gA RUNS=(
	[probelist]='probelist --json --hits span__end'
	[probesnoop]='probesnoop --json span__end'
	[spanlat]='spanlat --json --slower 0'
	[direct]='spanlat --json --direct'
	[gclat]='gclat --json --slower 0'
	[httpsnoop]='httpsnoop --json --slower 0 --source usdt'
	[sockets]='httpsnoop --json --slower 0 --source socket --server'
	[cpuflame]='cpuflame --format folded --frequency 999'
	[dbsnoop]='dbsnoop --json --server'
	[db_why]='dbsnoop --json --server --why --slower 0'
	[http_why]='httpsnoop --json --source socket --server --why --slower 0'
	[span_why]='spanlat --json --why --slower 0'
	[off_cpu]='cpuflame --format folded --off-cpu'
	[wall]='cpuflame --format folded --wall'
	[route]='cpuflame --format folded --route /work'
)
PRINTERS=(probesnoop spanlat gclat httpsnoop sockets)
COUNTERS=("${PRINTERS[@]}" probelist direct)
EVERY=("${COUNTERS[@]}" cpuflame)
# These need a target that has been told to `query`.
EXPLAINERS=(dbsnoop db_why http_why span_why)
WAITS=(off_cpu wall route)
CAP_SECONDS=$((2 * PATIENCE))

# $CROWD is a copy that no other process maps, so --exact affects no other process.
setup() {
	require_tracing
	CROWD=$(private_copy "$FIXTURES/crowd")
	cd "$BATS_TEST_TMPDIR" || return
	ulimit -n hard
}

build_library() {
	gcc -O2 -D_GNU_SOURCE -I"$ROOT"/{sdk/include,libcommon} -shared -fPIC -o crowd.so \
		"$ROOT/tests/fixtures/crowd.c"
}

# capped NAME COMMAND...: NAME.cost gets its CPU time in ms and its peak of memory in KB.
capped() {
	"$FIXTURES/capped" "$CAP_SECONDS" "${CAP_MB:-0}" "$1.cost" "${@:2}"
}

# start_capped NAME COMMAND...: the same in the background.
start_capped() {
	start "$1" "$FIXTURES/capped" "$CAP_SECONDS" "${CAP_MB:-0}" "$1.cost" "${@:2}"
}

# Prints the PID of the tool itself, which is a child of the `capped` wrapper.
pid_of() {
	pgrep -P "${PID[$1]}"
}

# add_runs NAME... [-- OPTION...]: starts those of $RUNS on the target. In an option, @ is the NAME.
add_runs() {
	local name names=()

	while (($#)) && [[ $1 != -- ]]; do
		names+=("$1")
		shift
	done
	set -- "${@:2}"
	for name in "${names[@]}"; do
		# shellcheck disable=SC2086 # A tool and its options.
		start_capped "$name" ${RUNS[$name]} -p "$TARGET" "${@//@/$name}"
	done
	for name in "${names[@]}"; do
		await_line "$name.err" '^Tracing'
	done
	RUNNING+=("${names[@]}")
}

start_runs() {
	RUNNING=()
	add_runs "$@"
}

# each_run COMMAND...: calls it for each run that was started, with its name in $RUN.
each_run() {
	for RUN in "${RUNNING[@]}"; do
		echo "$RUN: $*"
		"$@"
	done
}

signal_tool() {
	pkill "-$1" --parent "${PID[$RUN]}" || fail "$RUN has ended: $(tail -n 3 "$RUN.err")"
}

# As collect_tool, but without the events, of which there may be millions. $PRINTED is how many.
collect_run() {
	local events='^\{"type":"(event|span|pause|request|query)"'

	await gone "${PID[$RUN]}"
	status=0
	wait "${PID[$RUN]}" || status=$?
	PRINTED=$(grep -acE "$events" "$RUN.out" || true)
	output=$(grep -avE "$events" "$RUN.out" || true)
	stderr=$(<"$RUN.err")
}

# succeeded [COMMAND...]: waits for the run and checks its exit status; COMMAND checks its output.
succeeded() {
	collect_run
	assert_success
	"$@"
}

# stop_runs [COMMAND...]
stop_runs() {
	each_run signal_tool INT
	each_run succeeded "$@"
}

is_profile() {
	[[ ${RUNS[$RUN]} == cpuflame* ]]
}

# The summary's count of events equals that of the records and histograms before it. A loss can
# leave an operation without a latency, and so out of the histograms.
assert_consistent() {
	local left_out

	! is_profile || return 0
	[[ " ${PRINTERS[*]} dbsnoop db_why http_why " != *" $RUN "* ]] || assert_json summary.events "$PRINTED"
	left_out=$(sed -n 's/.*left out of the histograms: \([0-9]*\).*/\1/p' <<<"$stderr")
	[[ ! $left_out ]] || assert_json 'summary.lost > 0'
	assert_json "[summary.events - ${left_out:-0}, (map(.count // .hits // empty) | add // empty)] | min == max"
}

# assert_counted COUNT: each call of work() is an event, or is counted as lost.
assert_counted() {
	assert_consistent
	case $RUN in
	cpuflame | off_cpu | wall | route) ;;
	gclat) assert_json 'summary | .events + (.lost + .unpaired) / 2' "$1" ;; # it counts lost hits, two per pause
	sockets | dbsnoop | *_why) assert_json "summary | .events <= $1 and .events + .lost >= $1" ;; # they count lost records
	*) assert_json 'summary | .events + .lost' "$1" ;;
	esac
}

# assert_counted_or_late COUNT PROCESSES: as above, but a late process may miss its share.
assert_counted_or_late() {
	assert_consistent
	[[ $RUN == cpuflame ]] ||
		assert_json "summary | .events <= $1 and .events + .lost + .late * $1 / $2 >= $1"
}

# survive_spoiled HOW: the target is a program that fixtures/spoil_elf.py has corrupted. The tools
# may find its probes or not, but what they count is right, and cpuflame still samples it.
survive_spoiled() {
	local program

	echo "spoiled: $1"
	program=$(private_copy "$CROWD")
	"$PYTHON" "$ROOT/tests/fixtures/spoil_elf.py" "$1" "$program"
	run capped file probelist --sites "$program"
	assert [ "$status" -le 1 ]
	start_target "$program"
	start_runs "${COUNTERS[@]}" -- --wait
	add_runs cpuflame
	ask_target 'work 1009'
	stop_runs assert_all_or_none 1009
}

assert_all_or_none() {
	if [[ $RUN == cpuflame ]]; then
		assert_output --regexp '^pk-'
	else
		assert_json "summary | .events + .lost | . == $1 or . == 0"
	fi
}
