# promtool test rules alerts.test.yml. In each test, `bad` must fire and `good` must not.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'gctrace_gc_stopped_seconds_total{comm="bad",instance="h"}', values: 0+15x30}
      - {series: 'gctrace_traced_seconds_total{comm="bad",instance="h"}', values: 0+60x30}
      # As much time stopped, over ten processes.
      - {series: 'gctrace_gc_stopped_seconds_total{comm="good",instance="h"}', values: 0+15x30}
      - {series: 'gctrace_traced_seconds_total{comm="good",instance="h"}', values: 0+600x30}
      - {series: 'gctrace_gc_pause_max_seconds{comm="bad",instance="h"}', values: 2.5x30}
      - {series: 'gctrace_gc_pause_max_seconds{comm="good",instance="h"}', values: 0.9x30}
    alert_rule_test:
      - {eval_time: 5m, alertname: MuchTimeInGC, exp_alerts: []}
      - eval_time: 20m
        alertname: MuchTimeInGC
        exp_alerts:
          - exp_labels: {severity: warning, comm: bad, instance: h}
            exp_annotations: {summary: bad on h is stopped for 25% of the time}
      - eval_time: 0m
        alertname: LongGCPause
        exp_alerts:
          - exp_labels: {severity: warning, comm: bad, instance: h}
            exp_annotations: {summary: bad on h paused for 2.5s}

  - interval: 1m
    input_series:
      - {series: 'gctrace_heap_after_gc_bytes{comm="bad",instance="h"}', values: 1e8+5e6x300}
      - {series: 'gctrace_heap_after_gc_bytes{comm="good",instance="h"}', values: 1e6+1e5x300}
    alert_rule_test:
      - eval_time: 4h
        alertname: HeapKeepsGrowing
        exp_alerts:
          - exp_labels: {severity: info, comm: bad, instance: h}
            exp_annotations: {summary: The heap of bad on h has grown by half in 3 hours}

  - interval: 1m
    input_series:
      - {series: 'up{job="gctrace",instance="bad"}', values: 0x40}
      - {series: 'up{job="gctrace",instance="good"}', values: 1x40}
      - {series: 'gctrace_lost_total{what="pauses",instance="bad"}', values: 0x35 7x5}
      - {series: 'gctrace_lost_total{what="pauses",instance="good"}', values: 7x40}
      - {series: 'gctrace_untraced_processes{reason="not-permitted",instance="bad"}', values: 3x40}
      - {series: 'gctrace_untraced_processes{reason="excluded",instance="good"}', values: 3x40}
    alert_rule_test:
      - eval_time: 40m
        alertname: GctraceDown
        exp_alerts:
          - exp_labels: {severity: warning, job: gctrace, instance: bad}
            exp_annotations: {summary: The agent on bad does not answer}
      - eval_time: 40m
        alertname: GctraceLosesPauses
        exp_alerts:
          - exp_labels: {severity: warning, what: pauses, instance: bad}
            exp_annotations: {summary: The pause counts of bad are too low}
      - eval_time: 40m
        alertname: GctraceLeavesProcessesOut
        exp_alerts:
          - exp_labels: {severity: info, reason: not-permitted, instance: bad}
            exp_annotations: {summary: "bad leaves out 3 processes: not-permitted"}
