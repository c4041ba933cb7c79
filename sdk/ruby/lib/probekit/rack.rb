# frozen_string_literal: true

# SPDX-License-Identifier: MIT-0

require 'probekit'
require 'rack/body_proxy'

module Probekit
  # A request that is being traced. Nothing that a client sends may make this raise.
  class Request
    URL_KEYS = %w[SCRIPT_NAME PATH_INFO QUERY_STRING].freeze
    ROUTE_KEYS = %w[probekit.route action_dispatch.route_uri_pattern sinatra.route].freeze

    def initialize(env)
      @env = env
      @method = env['REQUEST_METHOD'].to_s.b
      @url = url
      @peer = env['REMOTE_ADDR'].to_s.b
      @bytes = count(env['CONTENT_LENGTH'])
      fire_begin
    end

    # Only the first call reports it. A status of 0 means that it was aborted.
    def finish(status, headers)
      length = headers.find { |name, _| name.to_s.casecmp('content-length')&.zero? }&.last
      fire_end(count(status, digits: 3), route, count(length))
    end

    private

    def url
      script, path, query = @env.values_at(*URL_KEYS).map { _1.to_s.b }
      query.empty? ? script + path : "#{script}#{path}?#{query}"
    end

    # Sinatra prefixes its route with the method, which is removed here.
    def route = @env.values_at(*ROUTE_KEYS).compact.first.to_s.b.sub(/\A[A-Z]+ /, '')

    def count(value, digits: 18)
      text = value.to_s.b
      text.size <= digits && text.match?(/\A\d+\z/) ? text.to_i : 0
    end
  end
  private_constant :Request

  # Middleware that reports each request to httpsnoop, once the server has closed its body.
  class Rack
    def initialize(app)
      @app = app
    end

    def call(env)
      Request.enabled? ? trace(env) : @app.call(env)
    end

    private

    def trace(env)
      request = Request.new(env)
      status, headers, body = @app.call(env)
      response = [status, headers, ::Rack::BodyProxy.new(body) { request.finish(status, headers) }]
    rescue StandardError, ScriptError, SystemStackError
      # The server answers these with 500. An exit, a signal or a killed thread leaves no answer.
      request&.finish(500, {})
      raise
    ensure
      request&.finish(0, {}) unless response
    end
  end
end
