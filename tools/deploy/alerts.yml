groups:
  - name: gctrace-services
    rules:
      - alert: MuchTimeInGC
        expr: >
          rate(gctrace_gc_stopped_seconds_total[5m]) / rate(gctrace_traced_seconds_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.comm }} on {{ $labels.instance }} is stopped for
            {{ $value | humanizePercentage }} of the time
      # A gauge, since a rate misses a pause that comes before a series' first scrape.
      - alert: LongGCPause
        expr: gctrace_gc_pause_max_seconds > 1
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.comm }} on {{ $labels.instance }} paused for {{ $value | humanizeDuration }}
      - alert: HeapKeepsGrowing
        expr: >
          min_over_time(gctrace_heap_after_gc_bytes[30m])
            > 1.5 * max_over_time(gctrace_heap_after_gc_bytes[30m] offset 3h) + 64 * 1024 * 1024
        for: 30m
        labels: {severity: info}
        annotations:
          summary: >-
            The heap of {{ $labels.comm }} on {{ $labels.instance }} has grown by half in 3 hours

  - name: gctrace-agents
    rules:
      - alert: GctraceDown
        expr: up{job="gctrace"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.instance }} does not answer
      - alert: GctraceLosesPauses
        expr: increase(gctrace_lost_total{what="pauses"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The pause counts of {{ $labels.instance }} are too low
      - alert: GctraceLeavesProcessesOut
        expr: gctrace_untraced_processes{reason=~"not-permitted|probes-failed|unsupported-build"} > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} leaves out {{ $value }} processes: {{ $labels.reason }}"
