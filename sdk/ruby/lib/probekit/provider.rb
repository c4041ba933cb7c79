# frozen_string_literal: true

# SPDX-License-Identifier: MIT-0

require_relative 'names'

module Probekit
  # Tracepoints that are loaded together. They stay loaded while it or any of them is referenced.
  class Provider
    attr_reader :name
    # Why the last #load failed, or nil.
    attr_reader :error

    def initialize(name, module_name: nil)
      @name = Names.identifier(name)
      @module_name = Names.label(module_name)
      @tracepoints = {}
      @loaded = false
    end

    # Defines a tracepoint. Each of +types+ is Integer, Float or String.
    def tracepoint(name, *types, function: nil)
      point = Tracepoint.new(self, name, types, function)
      raise ArgumentError, "#{point} exists; choose another name" if @tracepoints.key?(point.name)
      raise ArgumentError, "#{@name} is loaded; define #{point} before that" if loaded?
      if @tracepoints.size == MAX_TRACEPOINTS
        raise ArgumentError, "#{@name} has #{MAX_TRACEPOINTS} tracepoints; use another provider"
      end

      @tracepoints[point.name] = point
    end

    # Makes the tracepoints visible to tracers. On failure it returns false and they do nothing.
    def load
      return true if loaded?

      @error = publish(@tracepoints.values)
      @loaded = @error.nil?
    end

    # The tracepoints do nothing until the next #load.
    def unload
      @loaded = false
      withdraw(@tracepoints.values)
    end

    def loaded? = @loaded
  end
end
