# frozen_string_literal: true

# SPDX-License-Identifier: MIT-0

module Probekit
  # One probe, made by Provider#tracepoint. #enabled? and #fire are in the extension.
  class Tracepoint
    TYPES = [Integer, Float, String].freeze

    attr_reader :provider, :name, :types
    # How many hits were not fired because their values did not fit the types.
    attr_reader :dropped

    def initialize(provider, name, types, function)
      @provider = provider
      @name = Names.identifier(name)
      @function = Names.label(function)
      @types = types.freeze
      @dropped = 0
      return if types.size <= MAX_ARGUMENTS && (types - TYPES).empty?

      raise ArgumentError, "bad types #{types}; use up to #{MAX_ARGUMENTS} of #{TYPES.join(', ')}"
    end

    def to_s = "#{provider.name}:#{name}"

    private

    # Values are checked only while traced, so raising would let a tracer break the program.
    def drop
      @dropped += 1
      warn "probekit: #{self} dropped a hit; fire it with #{types}" if @dropped == 1
    end
  end
end
