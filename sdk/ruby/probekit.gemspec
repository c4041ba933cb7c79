# frozen_string_literal: true

Gem::Specification.new do |spec|
  spec.name = 'probekit'
  spec.version = '0.2.0'
  spec.summary = 'USDT tracepoints, method latency and Rack middleware'
  spec.authors = ['The probekit authors']
  spec.license = 'MIT-0'
  spec.required_ruby_version = '>= 3.0'
  spec.files = Dir['README.md', 'ext/**/*.{c,h,rb}', 'lib/**/*.rb', 'sig/*.rbs', base: __dir__]
  spec.extensions = ['ext/probekit/extconf.rb']
end
