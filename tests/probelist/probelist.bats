#!/usr/bin/env bats
# probelist against readelf and libbcc, on Debian's own programs. Listing needs no privilege.

load ../lib/helpers

# "PROVIDER NAME ADDRESS SEMAPHORE ARGUMENT_COUNT" for each note in a file.
readelf_sites() {
	readelf --notes "$1" | awk '
		function hex(text) { sub(/^0x0*/, "", text); sub(/,/, "", text); return text ? "0x" text : "-" }
		$1 == "Provider:" { provider = $2 }
		$1 == "Name:" { name = $2 }
		$1 == "Location:" { address = hex($2); semaphore = hex($6) }
		$1 == "Arguments:" { print provider, name, address, semaphore, gsub(/(^| )-?[0-9]+f?@/, "") }
	' | sort
}

# The same from the JSON in $output, for one module.
listed_sites() {
	json '.[] | select(.module == $path) | "\(.provider) \(.name) " +
		(.sites[] | "\(.address) \(.semaphore // "-") \(.args | length)")' -r --arg path "$1" | sort
}

# assert_agrees MODULE FILE|PID: $output has what readelf sees in MODULE and libbcc in FILE|PID.
assert_agrees() {
	local sites probes

	sites=$(readelf_sites "$1")
	assert [ -n "$sites" ]
	assert_equal "$(listed_sites "$1")" "$sites"

	probes=$("$FIXTURES/bcc_probes" "$2" | sed -E 's|^/proc/[0-9]+/root||' | sort)
	# Given a file, libbcc leaves out the libraries that it links.
	[[ $2 != "$1" ]] || output=$(json '.[] | select(.module == $path)' --arg path "$1")
	assert_equal "$(json '.[] | "\(.module) \(.provider) \(.name) \(.sites | length)"' -r | sort)" \
		"$probes"
}

# check_program MODULE PID
check_program() {
	run -0 --separate-stderr probelist --json "$1"
	assert_agrees "$1" "$1"

	run -0 --separate-stderr probelist --json --no-children -p "$2"
	assert_json 'map(.pid) | unique' "[$2]"
	assert_agrees "$1" "$2"
}

# mapped PID NAME: the path of the file that the process maps whose name starts with NAME.
mapped() {
	grep -om1 "/.*/$2[^/]*$" "/proc/$1/maps"
}

names() {
	run -0 --separate-stderr probelist --json "$FIXTURES/pairs" "$@"
	json 'map("\(.provider):\(.name)") | sort | join(" ")' -r
}

@test "python3 has the probes that readelf and libbcc find, by file and by PID" {
	start_target "$PYTHON" -uc 'print("ready"); input()'
	check_program "$(realpath "$PYTHON")" "$TARGET"
}

@test "so has libruby" {
	start_target ruby -e 'puts "ready"; STDOUT.flush; gets'
	check_program "$(mapped "$TARGET" libruby)" "$TARGET"
}

@test "so has libjvm" {
	# The JVM waits for as long as this file, which it creates, is there.
	start java java -XX:+UnlockDiagnosticVMOptions -XX:+PauseAtStartup \
		"-XX:PauseAtStartupFile=$BATS_TEST_TMPDIR/paused" -version
	await test -e "$BATS_TEST_TMPDIR/paused"
	check_program "$(mapped "${PID[java]}" libjvm)" "${PID[java]}"
}

@test "so has PostgreSQL" {
	start_postgres
	check_program "$(postgres_directory)/postgres" "$POSTGRES"
}

@test "so has PHP" {
	start_target php -r 'echo "ready\n"; fgets(STDIN);'
	check_program "$(realpath "/proc/$TARGET/exe")" "$TARGET"
}

@test "the table has a row for each probe, and the JSON the function of each site" {
	run -0 --separate-stderr probelist "$FIXTURES/spans"
	assert_equal "${#lines[@]}" 3
	assert_line --index 0 --regexp '^ *ID +PROVIDER +MODULE +FUNCTION +NAME$'
	assert_line --regexp '^ *[12] perfspan +spans +span_enter +enter$'
	assert_line --regexp '^ *[12] perfspan +spans +(span_exit|nested)\(\+1\) +exit$'

	run -0 --separate-stderr probelist --json "$FIXTURES/spans"
	assert_json 'map({(.name): ([.sites[].function] | unique)}) | add' \
		'{"enter": ["span_enter"], "exit": ["nested", "span_exit"]}'
}

@test "without symbols the function is unknown, and the probes are still there" {
	strip -o "$BATS_TEST_TMPDIR/stripped" "$FIXTURES/spans"
	run -0 --separate-stderr probelist --json "$BATS_TEST_TMPDIR/stripped"
	assert_json '[.[].sites[].function]' '[null, null, null]'
	run -0 --separate-stderr probelist "$BATS_TEST_TMPDIR/stripped" enter
	assert_line --index 1 --regexp '^ *[0-9]+ perfspan +stripped +- +enter$'
}

@test "--sites adds each site's address, semaphore and arguments" {
	local address semaphore

	read -r _ _ address semaphore _ < <(readelf_sites "$FIXTURES/pairs" | grep query__start)
	run -0 --separate-stderr probelist --sites "$FIXTURES/pairs" query-start
	assert_equal "${#lines[@]}" 4
	assert_line --index 2 --regexp "address $address +function shop_query +semaphore $semaphore$"
	assert_line --index 3 --regexp '^ +arg0 +int64 +-8@'
}

@test "--hits counts how often each probe fires" {
	require_tracing
	start_target "$FIXTURES/pairs"
	start_tool probelist -p "$TARGET" --hits --json '*start' '*entry' '*begin'
	ask_target 'shop-query 101'
	ask_target 'cache-query 7'
	stop_tool
	assert_json 'of("probe") | map({(.name): .hits}) | add' \
		'{"query__start": 101, "query__entry": 7, "place__order__begin": 0}'
}

@test "patterns choose by name, provider, function and module" {
	assert_equal "$(names query__start)" 'shop:query__start'
	assert_equal "$(names 'cache:*')" 'cache:query__entry cache:query__return'
	assert_equal "$(names 'query__????' '*begin')" 'shop:place__order__begin shop:query__done'
	assert_equal "$(names 'shop:shop_query:')" 'shop:query__done shop:query__start'
	assert_equal "$(names 'pairs:cache_*:*entry')" 'cache:query__entry'
	assert_equal "$(names 'sh*:pairs::*end')" 'shop:place__order__end'
	assert_equal "$(names 'ca*:::')" 'cache:query__entry cache:query__return'
}

@test "a dash is a double underscore, and bpftrace's probes can be pasted" {
	assert_equal "$(names place-order-end)" 'shop:place__order__end'
	assert_equal "$(names usdt::shop:query__done)" 'shop:query__done'
	assert_equal "$(names "usdt:$FIXTURES/pairs:shop:query__done")" 'shop:query__done'
}

@test "a pattern that matches nothing gives the nearest names" {
	assert_error 1 'query__start' probelist "$FIXTURES/pairs" query__strat
}

@test "a bare command or library name is looked up, with the libraries that it links" {
	local name

	for name in ruby libruby; do
		run -0 --separate-stderr probelist --json "$name" 'gc-mark-begin'
		assert_json 'map([.provider, (.module | test("/libruby"))])' '[["ruby", true]]'
	done
}

@test "a library is looked up in LD_LIBRARY_PATH, and then in ld.so.cache" {
	local name

	unshare --mount true || skip "needs a mount namespace"
	cd "$BATS_TEST_TMPDIR"
	mkdir cached first
	gcc -shared -fPIC -Wl,-soname,libshop.so.2 -o cached/libshop.so.2 -include sys/sdt.h -x c - \
		<<<'void buy(void) { STAP_PROBE(shop, buy); }'
	gcc -o program -x c - -x none cached/libshop.so.2 <<<'void buy(void); int main() { buy(); }'
	cp cached/libshop.so.2 first
	# shellcheck disable=SC2016 # The inner shell expands it.
	with_cache() { unshare --mount sh -c 'mount --bind cache /etc/ld.so.cache && exec "$@"' - "$@"; }
	/sbin/ldconfig -X -i -C cache "$PWD/cached"

	for name in libshop libshop.so.2 ./program; do
		run -0 --separate-stderr with_cache probelist --json "$name" buy
		assert_json 'map(.module)' "[\"$PWD/cached/libshop.so.2\"]"
		LD_LIBRARY_PATH=first run -0 --separate-stderr with_cache probelist --json "$name" buy
		assert_json 'map(.module)' "[\"$PWD/first/libshop.so.2\"]"
	done
}

@test "functions are named from a debug link, which is checked by build ID or else by checksum" {
	local removed expected

	cd "$BATS_TEST_TMPDIR"
	expected=$(probelist --json "$FIXTURES/spans" | jq -sc '[.[].sites[].function | strings]')
	objcopy --only-keep-debug "$FIXTURES/spans" symbols
	for removed in .comment .note.gnu.build-id; do
		objcopy --strip-all -R $removed --add-gnu-debuglink=symbols "$FIXTURES/spans" stripped
		run -0 --separate-stderr probelist --json ./stripped
		assert_json '[.[].sites[].function]' "$expected"
	done
	echo >>symbols
	run -0 --separate-stderr probelist --json ./stripped
	assert_json '[.[].sites[].function]' '[null, null, null]'
}

@test "any user can list a file" {
	run -0 --separate-stderr "${UNPRIVILEGED[@]}" "$(private_copy "$BUILD/bin/probelist")" \
		--json "$(private_copy "$FIXTURES/spans")"
	assert_json 'map(.name) | sort' '["enter", "exit"]'
}

@test "C++ and Rust functions are demangled and fit 100 columns in text, and stay symbols in JSON" {
	cd "$BATS_TEST_TMPDIR"
	g++ -o names -xc++ - <<-'END'
		#include <sys/sdt.h>
		#define LONG a_namespace_with_a_rather_long_name
		namespace shop { void price(int) { DTRACE_PROBE(app, plain); } }
		namespace LONG::LONG::LONG { struct item {}; void pay() { DTRACE_PROBE(app, nested); } }
		template <class T> struct cart { static void add() { DTRACE_PROBE(app, generic); } };
		void rust() asm("_ZN5depot5stock17h0123456789abcdefE");
		void rust() { DTRACE_PROBE(app, rust); }
		int main() { cart<LONG::LONG::LONG::item>::add(); }
	END
	run -0 probelist ./names app:
	assert_line --regexp ' shop::price +plain$'
	assert_line --regexp ' …[a-z_:]+::pay +nested$'
	assert_line --regexp ' cart<>::add +generic$'
	assert_line --regexp ' depot::stock +rust$'
	assert [ "$(LC_ALL=C.UTF-8 wc -L <<<"$output")" -le 100 ]
	run -0 probelist --sites ./names generic
	assert_line --regexp 'function cart<a_namespace.*::item>::add '
	run -0 probelist --json ./names 'app::shop*:'
	assert_json 'map(.sites[0].function)' '["_ZN4shop5priceEi"]'
}
