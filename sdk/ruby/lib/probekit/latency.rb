# frozen_string_literal: true

# SPDX-License-Identifier: MIT-0

# Times method calls as spans.
module Probekit
  # The module that is prepended to a class to time its methods.
  class Latency < Module
    def initialize(owner)
      super()
      @owner = owner
    end

    def wraps?(owner) = @owner.equal?(owner)

    def wrap(name, span)
      return if method_defined?(name) || private_method_defined?(name)

      visibility = %i[private protected].find { @owner.send(:"#{_1}_method_defined?", name) }
      define_method(name) do |*args, &block|
        next super(*args, &block) unless Probekit.spans_enabled?

        Probekit.span(span) { super(*args, &block) }
      end
      ruby2_keywords(name)
      send(visibility, name) if visibility
    end
  end
  private_constant :Latency

  class << self
    # Makes each call of these instance methods a span, named as in "Cart#total".
    def trace_methods(owner, *names) = wrap(owner, names, "#{owner}#")

    # The same for methods of the class or module itself, named as in "Cart.find".
    def trace_singleton_methods(owner, *names) = wrap(owner.singleton_class, names, "#{owner}.")

    private

    def wrap(owner, names, prefix)
      names.each { owner.instance_method(_1) } # raises NameError
      latency = owner.ancestors.grep(Latency).find { _1.wraps?(owner) } || Latency.new(owner)
      names.each { latency.wrap(_1, -"#{prefix}#{_1}") }
      owner.prepend(latency)
      nil
    end
  end
end
