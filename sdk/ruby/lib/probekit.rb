# frozen_string_literal: true

# SPDX-License-Identifier: MIT-0

require 'probekit/native'
require_relative 'probekit/latency'
require_relative 'probekit/provider'
require_relative 'probekit/tracepoint'

# USDT probes for Ruby programs.
module Probekit
  autoload :Rack, 'probekit/rack'
end
