# Run with: promtool test rules test/e2e/console/alerts.test.yml
rule_files: [../../../docs/alerts.yml]
tests:
  - name: a status with no problem fires nothing
    interval: 1m
    input_series:
      - { series: 'paybelt_problem{severity="critical"}', values: 0x10 }
      - { series: 'paybelt_problem{severity="warning"}', values: 0x10 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 10m, exp_samples: [] }

  - name: each problem fires one alert, however many gateways report it
    interval: 1m
    input_series:
      - { series: 'paybelt_problem{instance="a", kind="consumer_frozen", severity="critical"}', values: 1x10 }
      - { series: 'paybelt_problem{instance="b", kind="consumer_frozen", severity="critical"}', values: 1x10 }
      - { series: 'paybelt_problem{instance="a", kind="paused", severity="warning"}', values: 1x10 }
    promql_expr_test:
      - expr: count by (alertname, kind, severity) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="PaybeltStopped", kind="consumer_frozen", severity="page"}', value: 1 }
          - { labels: '{alertname="PaybeltHeldUp", kind="paused", severity="ticket"}', value: 1 }

  - name: Redis is reported before it refuses webhooks
    interval: 1m
    input_series:
      - { series: 'paybelt_redis_memory_ratio{server="redis"}', values: 0.55x10 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{ labels: '{alertname="PaybeltRedisFillingUp"}', value: 1 }]
