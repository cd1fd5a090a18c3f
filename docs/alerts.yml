# Example alert rules for Prometheus. Every replica reports the queues, hence the `max by`.
groups:
  - name: paybelt
    rules:
      - alert: PaybeltNotReady
        expr: paybelt_ready == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: '{{ $labels.instance }} cannot use {{ $labels.check }}'

      - alert: PaybeltNoProcessor
        expr: max(paybelt_queue_consumers{queue="payments"}) == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: No processor is storing payments

      - alert: PaybeltFallingBehind
        expr: max by (queue) (paybelt_queue_oldest_age_seconds) > 60
        for: 5m
        labels: { severity: page }
        annotations:
          summary: 'A message of {{ $labels.queue }} has waited for {{ $value | humanizeDuration }}'

      - alert: PaybeltRedisFillingUp
        expr: max by (server) (paybelt_redis_memory_ratio) > 0.75
        for: 5m
        labels: { severity: page }
        annotations:
          summary: 'Redis {{ $labels.server }} is at {{ $value | humanizePercentage }}; intake stops at 90%'

      - alert: PaybeltIntakeFailing
        expr: |
          sum(rate(paybelt_http_request_duration_seconds_count{route="/payments", method="POST", status=~"5.."}[5m]))
            / sum(rate(paybelt_http_request_duration_seconds_count{route="/payments", method="POST"}[5m])) > 0.01
        for: 2m
        labels: { severity: page }
        annotations:
          summary: '{{ $value | humanizePercentage }} of payments get a server error'

      - alert: PaybeltIntakeSlow
        expr: |
          histogram_quantile(0.99, sum by (le) (
            rate(paybelt_http_request_duration_seconds_bucket{route="/payments", method="POST"}[5m]))) > 0.5
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: One payment in a hundred waits over half a second for its answer

      - alert: PaybeltDeadLetters
        expr: max by (queue) (paybelt_queue_dead_letters) > 0
        labels: { severity: ticket }
        annotations:
          summary: '{{ $labels.queue }} has {{ $value }} dead letters to replay or discard'

      - alert: PaybeltPaymentsNeedReview
        expr: max(paybelt_payments_awaiting_outcome{status="needs_review"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: '{{ $value }} payments have an unknown outcome'

      - alert: PaybeltWebhooksOverdue
        expr: max(paybelt_outbound_overdue_seconds) > 300
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: 'An outbound webhook is {{ $value | humanizeDuration }} late'
