# Queries worth keeping, as recording rules.
groups:
  - name: probekit
    rules:
      # The 99th percentile of each route, over all machines.
      - record: route:request_seconds:p99
        expr: >
          histogram_quantile(0.99, sum by (le, service, method, route)
            (rate(probekit_http_request_duration_seconds_bucket{role="server"}[5m])))
      # The ten routes that take the most time in all.
      - record: route:request_seconds:top10
        expr: >
          topk(10, sum by (service, method, route)
            (rate(probekit_http_request_duration_seconds_sum{role="server"}[5m])))
      # Failures in each second, and requests that are still waiting for their answer.
      - record: route:requests_failed:rate5m
        expr: >
          sum by (service, method, route, reason)
            (rate(probekit_http_requests_failed_total{role="server"}[5m]))
      - record: route:requests_open:sum
        expr: sum by (service, method, route) (probekit_http_requests_open{role="server"})
      # From dbsnoop: the ten statements that applications wait longest for in all.
      - record: statement:query_seconds:top10
        expr: >
          topk(10, sum by (service, protocol, statement)
            (rate(probekit_db_query_duration_seconds_sum{role="client"}[5m])))
      # Seconds of GC pauses in each second, summed over a machine's processes. gclat's have no
      # tool label; those of httpsnoop -g do, and may be the same pauses.
      - record: instance:gc_pause_seconds:rate5m
        expr: sum by (instance, tool) (rate(probekit_gc_pause_seconds_sum[5m]))
      # While this is not 0, the figures above are missing events.
      - record: instance:probekit_events_lost:rate5m
        expr: sum by (instance) (rate(probekit_events_lost_total[5m]))
