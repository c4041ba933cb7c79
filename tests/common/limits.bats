#!/usr/bin/env bats
# Checks each figure in docs/limits.md against the constant in the source that sets it.

load ../lib/helpers

declare -gA UNITS=([KiB]='1 << 10' [MiB]='1 << 20' [GiB]='1 << 30')

# Prints "LABEL|EXPRESSION" for each row of docs/limits.md, in its order and without backquotes.
expressions() {
	cat <<-'END'
		--strsize|STRSIZE_MAX
		--buffer-size|BUFFER_MAX
		Probe sites in a run|SITES_MAX
		Sites times processes, without uprobe_multi|PERF_LINKS_MAX
		Processes (at least)|PROCESSES_MAX
		Programs read in advance for a command|MENTIONED_PROGRAMS_MAX
		A script searched for their names|SCRIPT_BYTES_READ
		Probe sites in a file|USDT_SITES_MAX
		Arguments of a probe|USDT_ARGS_MAX
		An ELF section|SECTION_MAX
		Histograms, except spanlat's|SERIES_MAX
		Values of --by in the kernel at once|KEYED_CELLS_MAX / 8
		Label sets of a metric|METRIC_LISTED_MAX
		Threads in a GC pause at once|COLLECTORS_MAX
		Processes and threads with their own GC total|SHARES_MAX
		--frequency|FREQUENCY_MAX
		--stack-depth|STACK_DEPTH_MAX
		Stack copied for unwinding|SAMPLE_BYTES_MAX
		Frame pointers followed|SAMPLE_LINKS_MAX
		Java methods inlined at one address|JVM_INLINED_MAX
		Kernel frames|SAMPLE_KERNEL_DEPTH
		A Python function's line table|LINE_TABLE_MAX
		A frame's name|FRAME_NAME_MAX
		JavaScript functions in one compiled frame|V8_CALLS_MAX
		Machine code of a JavaScript function|CODE_BYTES_MAX
		Its bytecode, or its table of positions|POSITION_BYTES_MAX
		Characters of a JavaScript file|SOURCE_CHARACTERS_MAX
		Its lines|SOURCE_LINES_MAX
		PHP frames in a stack|SAMPLE_SCRIPT_FRAMES_MAX
		Nested Ruby blocks|RUBY_BLOCK_DEPTH_MAX
		A demangled C++ or Rust name|DEMANGLED_MAX - 1
		Distinct source lines|FRAME_PLACES_MAX
		Distinct functions|FRAMES_MAX
		Their names together|FRAME_NAMES_BYTES
		Inlined functions at one address|INLINE_DEPTH_MAX
		DWARF read for the lines of one file|DWARF_COPY_MAX
		The same, of all files|ALL_DWARF_COPIES_MAX
		Symbols in .gnu_debugdata|DEBUG_DATA_MAX
		Symbols of one file or perf map|TABLE_BYTES_MAX
		Symbols of all files|ALL_TABLES_BYTES_MAX
		Waiting threads and goroutines|WAITERS_MAX
		Boxes in a flame graph|NODES_MAX
		A line of a --diff file|FOLDED_LINE_MAX
		The narrowest box drawn: one sample in|NARROWEST
		A method|HTTP_METHOD_MAX
		A URL|HTTP_URL_MAX
		Names in --header|HEADERS_MAX
		A header's value|HTTP_VALUE_MAX
		Connections, plain and TLS each|STREAMS_MAX
		Sockets on the machine with an arrival time|STAMP_SETS * STAMP_WAYS
		Unread arrivals on a connection|ARRIVALS_MAX
		Arrivals in one read of a TLS socket|SEGMENTS_MAX
		Instructions of a TLS function searched for cheap exits|FLOW_STEPS_MAX
		Its returns|FLOW_RETURNS_MAX
		Waiting sockets found in one search|FINDINGS_MAX
		Unsent TLS output of a session, most of a body aside|UNSENT_SESSION_MAX
		The same, of all sessions|UNSENT_TOTAL_MAX
		Buffers, or 8 KiB pieces, of one read or write|STEPS_MAX
		Changes of direction without valid HTTP/1|TRIES_MAX
		Reads and writes without valid HTTP/2|MISSES_MAX
		Pipelined requests|PIPELINE_MAX
		Open streams of a connection|OPEN_STREAMS_MAX
		An HTTP/2 header block|FRAME_BLOCK_MAX
		An HPACK table|HPACK_TABLE_MAX
		Open requests of a FastCGI connection|FASTCGI_REQUESTS_MAX
		Open requests from probes|OPEN_MAX
		Requests searched for a probe's match|SEARCH_MAX
		Values of one route segment|ROUTE_FANOUT_MAX
		Busy values of such a segment|ROUTE_STEADY_MAX
		Distinct route prefixes per role|ROUTE_NODES_MAX
		Pauses that -g remembers|PAUSES_MAX
		A statement, as shown|STATEMENT_MAX
		Changes of direction before a protocol is recognised|UNCLAIMED_TURNS_MAX
		Writes whose stacks are kept|STACKS_KEPT_MAX
		Prepared statements and portals of a connection|PREPARED_MAX
		The same, of all connections, with their texts|PREPARED_BYTES
		Queries held back after a late join, of all connections|PAIRING_HELD_MAX
		The time for which they are held, in ms|PAIRING_HOLD_TIME / 1000000
		Brackets around an SQL list|SQL_DEPTH_MAX - 1
		Unanswered PostgreSQL requests of all connections|PIPELINE_BYTES
		Pipelined MySQL commands of a connection|MYSQL_PIPELINE_MAX
		The same, of all MySQL connections|MYSQL_PENDING_MAX
		MySQL's query attributes|MYSQL_HEAD_MAX
		Pipelined Redis commands of a connection|REDIS_PIPELINE_MAX
		The same, of all Redis connections|REDIS_WAITING_MAX
		Redis commands without a valid reply, before the first|REDIS_TRIES_MAX
		History of all threads|HISTORY_BYTES_MAX
		Threads followed on and off the CPU|SWITCHED_THREADS_MAX
		Calls and routes named in one operation|PORTIONS_MAX
		Its stacks|CLUES_MAX
		Its slices in --timeline|STRETCHES_MAX
		Calls and routes named for one key|REASONS_MAX
		Functions under each of those|REASON_FUNCTIONS_MAX
		Stacks under each, for cpuflame --route|REASON_STACKS_MAX
		Open spans that spanlat --why follows|BEGUN_MAX
		Causes of all keys|CAUSES_MAX
		Places where one key's operations are stuck|STUCK_PLACES_MAX
		Peers of event loops whose pools are followed|CALLEES_MAX
		Their statements|STATEMENTS_MAX
		Routes known to call each peer or statement|CALLEE_ROUTES_MAX
		Calls of event loops in unknown protocols, at once|UNREAD_CALLS_MAX
		Keys in the text report|VERDICT_KEYS_MAX
		Filters|FILTERS_MAX
		A filter's literal|GLOB_SIZE - 1
		Keys of --count|COUNT_KEYS_MAX
		Names or --function options given|SPAN_NAMES_MAX
		A span's name|SPAN_NAME_MAX
		Histograms (fewer with -e)|REPORT_KEYS_MAX
		Open spans|OPEN_IN_THREADS_MAX
		Open spans with --id, --function, --by, -a or -e|OPEN_SPANS_MAX
		Nesting depth|SPAN_DEPTH_MAX
		Matching functions|FUNCTIONS_MAX
		Return instructions of a function|FUNCTION_RETURNS_MAX
		DWARF searched for inlined calls|INLINED_DWARF_MAX
		Counters|COUNTERS_MAX
		Threads with counters|COUNTED_THREADS_MAX
		--direct: names in a process|PK_I_NAMES
		--direct: names times CPUs in a process|PK_I_BLOCKS
		--direct: tables in a process (SDK 0.1.0 makes one at each load of a library)|TABLES_MAX
		--direct: a span's duration|(64 << PK_I_OCTAVES) / 60000000000
		A provider's or probe's name|PK_NAME_MAX
		Probes of a provider|PK_PROBES_MAX
	END
}

# Prints "NAME VALUE" for each numeric macro. Several files may define the same name.
constants() {
	grep -rhoP '^#define \K[A-Z0-9_]+ [(0-9][^/\\]*' "$ROOT"/{bpf,libcommon,tools,sdk} --include '*.[ch]' |
		sed -E 's/([0-9])U(LL)?/\1/g'
}

# Prints "LABEL|FIGURE [UNIT]" for each row of docs/limits.md.
rows() {
	tr -d '`' <"$ROOT/docs/limits.md" |
		awk -F ' *[|] *' '/^[|] / && $2 != "What" { gsub(/,/, "", $3); print $2 "|" $3 }'
}

# Each constant becomes a shell variable, so that shell arithmetic can evaluate C's expressions.
@test "each figure in docs/limits.md is that of its constant" {
	local all name value label limit figure unit expression

	assert_equal "$(rows | cut -d '|' -f 1)" "$(expressions | cut -d '|' -f 1)"
	all=$(constants)
	while read -r name value; do local "$name=$value"; done <<<"$all"
	while IFS='|' read -r label limit _ expression; do
		read -r figure unit <<<"$limit"
		name=$(grep -oE '[A-Z][A-Z0-9_]+' <<<"$expression")
		while read -r name value; do
			local "$name=$value"
			((expression != figure * (${UNITS[${unit:-none}]:-1}))) || continue 2
		done < <(grep "^$name " <<<"$all")
		fail "$label: the source has no $expression that is $limit"
	done < <(paste -d '|' <(rows) <(expressions))
}
