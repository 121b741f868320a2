# Alert rules for the `metrics` snippet. alerts_test.yml tests them: promtool test rules alerts_test.yml
groups:
  - name: condor-hooks
    rules:
      - alert: CondorBlackHole
        expr: condor_hooks_black_hole == 1
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} fails everyone's jobs, and is closed"}
      - alert: CondorCheckFailing
        expr: condor_hooks_check_ok == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.check }} fails on {{ $labels.instance }}"}
      - alert: CondorManyNodesUnhealthy
        expr: avg(condor_hooks_node_healthy) < 0.75
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "Over a quarter of the nodes are unhealthy: look for a common cause"}
      - alert: CondorProbeStale
        expr: condor_hooks_probe_age_seconds > 1800
        labels: {severity: warning}
        annotations: {summary: "The probe {{ $labels.probe }} has stopped on {{ $labels.instance }}"}
      - alert: CondorJobsLackFigures
        expr: >-
          sum without (final_figures) (condor_hooks_jobs_last_hour{final_figures="false"})
          > 20 + 0.2 * sum without (final_figures) (condor_hooks_jobs_last_hour)
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Many jobs of {{ $labels.instance }} end without figures: see condor-hooks status"}
      - alert: CondorTriggerBacklog
        expr: condor_hooks_trigger_backlog_age_seconds > 900
        labels: {severity: warning}
        annotations: {summary: "Records wait for a trigger on {{ $labels.instance }}: run condor-hooks doctor"}
      - alert: CondorAutosizeBehind
        expr: condor_hooks_autosize_lag_seconds{lane="rescues"} > 60 or condor_hooks_autosize_lag_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Autosize is behind with its {{ $labels.lane }} on {{ $labels.instance }}"}
      - alert: CondorMetricsStale
        expr: time() - condor_hooks_written_timestamp_seconds > 600
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has stopped writing these metrics"}
