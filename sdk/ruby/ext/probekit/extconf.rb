# frozen_string_literal: true

# Writes the Makefile of the C extension.

require 'mkmf'
require 'shellwords'

includedir, libdir = %w[includedir libdir].map do |variable|
  pkg_config('probekit', "variable=#{variable}") or
    abort 'pkg-config does not find probekit; run `make install-sdk`, or set PKG_CONFIG_PATH'
end

# libprobekit is opened at run time and not linked, so that the gem also loads without it.
append_cppflags("-I#{includedir.shellescape}")
append_ldflags("-Wl,--enable-new-dtags,-rpath,#{libdir.shellescape}")
append_cflags('-fvisibility=hidden')
have_library('dl')
create_makefile('probekit/native')
