#!/usr/bin/env bats
# The Ruby gem, as `gem install` leaves it.

load ../lib/sdk_binding

RUBY_FIXTURES=$ROOT/tests/fixtures/sdk_ruby
RUBY=(ruby -w "$RUBY_FIXTURES/target.rb")

setup_file() {
	export BUILD GEM_HOME=$BATS_FILE_TMPDIR/gems
	"$RUBY_FIXTURES/install" "$GEM_HOME"
}

@test "bad names and types are errors" {
	local line

	start_target "${RUBY[@]}"
	for line in 'new("")' 'new("a b")' 'new("a\0")' 'new(nil)' 'new("a" * 128)' \
		'new("a", module_name: "b:c")' 'new("a").tracepoint("b.c")' \
		'new("a").tracepoint("b", Array)' 'new("a").tracepoint("b", *[String] * 13)' \
		'new("a").then { |a| 2.times { a.tracepoint("b") } }' \
		'new("a").then { |a| 4097.times { a.tracepoint("b#{_1}") } }'; do
		assert_answer "Probekit::Provider.$line" ArgumentError
	done
	assert_answer 'SHOP.tracepoint("late")' ArgumentError
	assert_answer 'Probekit.span(1) {}' TypeError
	assert_answer 'Probekit.trace_methods(Cart, :missing)' NameError
}

@test "without libprobekit, or a descriptor, tracepoints do nothing" {
	start_target env LD_LIBRARY_PATH="$(broken_library)" "${RUBY[@]}"
	assert_answer '[SHOP.load, SHOP.error[/libprobekit/], SOLD.enabled?, SOLD.fire(1, "a")]' \
		'[false, "libprobekit", false, false]'
	end_target
	start_target "${RUBY[@]}"
	assert_answer 'SHOP.unload; Process.setrlimit(:NOFILE, 3); [SHOP.load, SHOP.error, SOLD.fire]' \
		'[false, "Too many open files", false]'
	end_target
}

@test "a provider is freed by unload or by the collector, but not under its tracepoint" {
	start_target "${RUBY[@]}"
	ask_target 'def make(name) = Probekit::Provider.new(name).tracepoint("p").tap { _1.provider.load }'
	ask_target 'def files(name) = File.read("/proc/self/maps").scan(/(\d+) +.memfd:#{name}/).uniq.size'
	assert_answer '$kept = make("kept"); Thread.new { 50.times { make("lost") } }.join; GC.start' nil
	assert_answer '[files("kept"), files("lost") < 5, $kept.enabled?]' '[1, true, false]'
	assert_answer '$kept.provider.unload; [files("kept"), $kept.fire]' '[0, false]'
	assert_answer '[$kept.provider.load, files("kept")]' '[true, 1]'
	run probelist -p "$TARGET" 'shop:store:Cart#sell:sold'
	assert_output --partial sold
	end_target
}

@test "two processes are traced by probesnoop and by bpftrace" {
	require_tracing
	assert_sales_traced '1.upto(%d) { SOLD.fire(_1, "tea") }' "${RUBY[@]}"
	assert_answer SOLD.enabled? false
}

@test "the example fires global:hello_nsec" {
	require_tracing
	start_target ruby "$ROOT/sdk/ruby/examples/hello.rb"
	start_tool probesnoop -p "$TARGET" global:hello_nsec -a int,str --json --max-events 2
	collect_tool
	assert_json 'of("event") | map(.args) | [.[1][0] - .[0][0] >= 250e6, .[][1]]' \
		'[true, "Hello world", "Hello world"]'
}

@test "values arrive whole, and those that do not fit are counted and raise nothing" {
	require_tracing
	start_target "${RUBY[@]}"
	start_tool probesnoop -p "$TARGET" shop:wide -a float,int,int,arg10:int,arg11:str --json
	assert_answer 'WIDE.fire(2.5, -2**63, 2**63 - 1, *3..10, :twelve)' true
	assert_answer '[2**63, -2**63 - 1, 2**64, 1.0, nil].map { WIDE.fire(1, _1, *2..10, "") }.any?' false
	assert_answer '[WIDE.fire, WIDE.fire(*0..11), WIDE.fire(*0..20), WIDE.dropped]' \
		'[false, false, false, 8]'
	assert_answer 'SHOP.unload; WIDE.enabled?' false
	stop_tool
	assert_output --regexp '\[2\.5, ?-9223372036854775808, ?9223372036854775807, ?10, ?"twelve"\]'
	assert_json summary.events 1
	end_target
	assert_warned_once
}

@test "spanlat times methods and blocks, which behave as before" {
	local calls='[Cart.new.total(1, tax: 2) { _1 * 10 }, Cart.new.options({ a: 1 }), Cart.find(3)]'

	require_tracing
	start_target "${RUBY[@]}"
	ask_target '2.times { Probekit.trace_methods(Cart, :total, :options, :fee, :refuse, :nap) }'
	ask_target 'Probekit.trace_singleton_methods(Cart, :find)'
	assert_answer "$calls" '[40, {:a=>1}, 3]'
	start_tool spanlat -p "$TARGET" --json 'Cart*' block
	assert_answer "Array.new(11) { $calls }.uniq" '[[40, {:a=>1}, 3]]'
	assert_answer Cart.new.refuse KeyError
	assert_answer Cart.new.fee NoMethodError
	ask_target 'Array.new(5) { Thread.new { Cart.new.nap } }.each(&:join).size'
	assert_answer 'name = +"block"; Probekit.span(name) { name.clear; GC.compact; break 7 }' 7
	stop_tool
	assert_spans '{"Cart#total": 11, "Cart#fee": 11, "Cart#options": 11, "Cart.find": 11,
		"Cart#refuse": 1, "Cart#nap": 5, "block": 1}'
	assert_json 'of("histogram")[] | select(.key.span == "Cart#nap").min >= 20e6'
}

serve() {
	PORT=$(free_port)
	start server ruby "$RUBY_FIXTURES/server.rb" "$PORT"
	await_port "$PORT"
}

# WEBrick closes a body before it sends it, so each probe has fired by the time curl ends.
browse() {
	curl -s --noproxy '*' "http://127.0.0.1:$PORT/"{'users/[1-7]?a=b',slow,missing,raise} >/dev/null
}

@test "the Rack middleware reports each request, with the time that its body took" {
	require_tracing
	serve
	browse
	start_bpftrace "${PID[server]}" 'usdt:*:probekit:http__end { @[str(arg4)] = count(); }'
	start_tool probesnoop -p "${PID[server]}" probekit:http__end -a arg7:int,arg6:int --json
	browse
	stop_tool
	assert_json 'of("event") | tally(.args[0])' '{"200": 7, "201": 1, "404": 1, "500": 1}'
	assert_json 'of("event")[].args | select(.[0] == 201)[1] >= 50e6'
	stop_bpftrace
	assert_equal "${#lines[@]}" 10
	assert_line '@[/users/7?a=b]: 1'
}

@test "httpsnoop shows the middleware's requests once each, with their routes" {
	require_tracing
	serve
	start_tool httpsnoop -p "${PID[server]}" --json
	browse
	stop_tool
	assert_json 'of("request") | length' 10
	assert_json 'of("request")[0] | [.method, .url, .route, .status, .peer]' \
		'["GET", "/users/1?a=b", "/users/:id", 200, "127.0.0.1"]'
	assert_json 'of("request") | map(select(.route == "/users/:id")) | length' 7
	assert_nothing_lost
}
