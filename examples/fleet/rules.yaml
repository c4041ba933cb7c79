# Queries worth keeping, as recording rules.
groups:
  - name: probekit
    rules:
      # The 99th percentile of each route, over all machines.
      - record: route:request_seconds:p99
        expr: >
          histogram_quantile(0.99, sum by (le, method, route)
            (rate(probekit_http_request_duration_seconds_bucket{role="server"}[5m])))
      # The ten routes that take the most time in all.
      - record: route:request_seconds:top10
        expr: >
          topk(10, sum by (method, route)
            (rate(probekit_http_request_duration_seconds_sum{role="server"}[5m])))
      # Seconds of GC pauses in each second, summed over a machine's processes.
      - record: instance:gc_pause_seconds:rate5m
        expr: sum by (instance) (rate(probekit_gc_pause_seconds_sum[5m]))
      # While this is not 0, the figures above are missing events.
      - record: instance:probekit_events_lost:rate5m
        expr: sum by (instance) (rate(probekit_events_lost_total[5m]))
