# frozen_string_literal: true

# Defines the probe global:hello_nsec at run time, and fires it while a tracer is attached.

require 'probekit'

provider = Probekit::Provider.new('global')
hello = provider.tracepoint('hello_nsec', Integer, String)
warn "no probes: #{provider.error}" unless provider.load

puts "ready; try: probesnoop -p #{Process.pid} global:hello_nsec -a int,str"
$stdout.flush
loop do
  if hello.enabled?
    hello.fire(Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond), 'Hello world')
  end
  sleep 0.25
end
