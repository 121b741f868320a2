rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a pool in good order raises nothing
    interval: 1m
    input_series:
      - {series: 'condor_hooks_black_hole{instance="w1"}', values: 0x60}
      - {series: 'condor_hooks_check_ok{instance="w1",check="swap"}', values: 1x30 0x5 1x25}
      - {series: 'condor_hooks_node_healthy{instance="w1"}', values: 1x60}
      - {series: 'condor_hooks_probe_age_seconds{instance="w1",probe="health"}', values: 400x60}
      - {series: 'condor_hooks_jobs_last_hour{instance="ap",final_figures="true"}', values: 900x60}
      - {series: 'condor_hooks_jobs_last_hour{instance="ap",final_figures="false"}', values: 100x60}
      - {series: 'condor_hooks_trigger_backlog_age_seconds{instance="ap",trigger="db"}', values: 5x60}
      - {series: 'condor_hooks_autosize_lag_seconds{instance="ap",lane="resizing"}', values: 200x60}
      - {series: 'condor_hooks_written_timestamp_seconds{instance="ap"}', values: 0+60x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 60m, exp_samples: []}
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'condor_hooks_black_hole{instance="w1"}', values: 1x60}
      - {series: 'condor_hooks_check_ok{instance="w1",check="swap"}', values: 0x60}
      - {series: 'condor_hooks_node_healthy{instance="w1"}', values: 0x60}
      - {series: 'condor_hooks_node_healthy{instance="w2"}', values: 1x60}
      - {series: 'condor_hooks_probe_age_seconds{instance="w1",probe="health"}', values: 0+60x60}
      - {series: 'condor_hooks_jobs_last_hour{instance="ap",final_figures="true"}', values: 500x60}
      - {series: 'condor_hooks_jobs_last_hour{instance="ap",final_figures="false"}', values: 500x60}
      - {series: 'condor_hooks_trigger_backlog_age_seconds{instance="ap",trigger="db"}', values: 0+60x60}
      - {series: 'condor_hooks_autosize_lag_seconds{instance="ap",lane="rescues"}', values: 200x60}
      - {series: 'condor_hooks_written_timestamp_seconds{instance="ap"}', values: 0x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="CondorBlackHole"}', value: 1}
          - {labels: '{alertname="CondorCheckFailing"}', value: 1}
          - {labels: '{alertname="CondorManyNodesUnhealthy"}', value: 1}
          - {labels: '{alertname="CondorProbeStale"}', value: 1}
          - {labels: '{alertname="CondorJobsLackFigures"}', value: 1}
          - {labels: '{alertname="CondorTriggerBacklog"}', value: 1}
          - {labels: '{alertname="CondorAutosizeBehind"}', value: 1}
          - {labels: '{alertname="CondorMetricsStale"}', value: 1}
