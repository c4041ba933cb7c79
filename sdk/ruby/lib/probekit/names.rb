# frozen_string_literal: true

# SPDX-License-Identifier: MIT-0

module Probekit
  # Checks names by libprobekit's rules, so that mistakes show even where it is not installed.
  module Names
    def self.identifier(text)
      check(text, /\A[\w-]{1,127}\z/, 'letters, digits, _ and -')
    end

    def self.label(text)
      text && check(text, /\A[!-9;-~]{1,127}\z/, 'printable ASCII characters, but no space or :')
    end

    def self.check(text, pattern, rule)
      return -text.to_s if (text.is_a?(String) || text.is_a?(Symbol)) && pattern.match?(text)

      raise ArgumentError, "bad name #{text.inspect}; use 1 to 127 #{rule}"
    end
    private_class_method :check
  end
  private_constant :Names
end
