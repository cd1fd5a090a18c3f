# Example alert rules for Prometheus. Every replica reports the same gauges, hence the `max by`.
# The first two cover every problem that the status names.
groups:
  - name: paybelt
    rules:
      - alert: PaybeltStopped
        expr: max by (kind) (paybelt_problem{severity="critical"}) > 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: 'Work is refused or does not move: {{ $labels.kind }}'
          action: Run "paybelt status", which says what has stopped and what to do.

      - alert: PaybeltHeldUp
        expr: max by (kind) (paybelt_problem{severity="warning"}) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: 'Some work is held up: {{ $labels.kind }}'
          action: Run "paybelt status", which says what waits and what to do.

      - alert: PaybeltNotReady
        expr: paybelt_ready == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: '{{ $labels.instance }} cannot use {{ $labels.check }}'
          action: >-
            Run "paybelt status" and "paybelt doctor". The log of that instance names the cause. Do not restart it, as it recovers by itself.

      - alert: PaybeltFallingBehind
        expr: max by (queue) (paybelt_queue_oldest_age_seconds) > 60
        for: 5m
        labels: { severity: page }
        annotations:
          summary: 'A message of {{ $labels.queue }} has waited for {{ $value | humanizeDuration }}'
          action: >-
            Run "paybelt status". Bring back the server or provider that is down, resume a paused queue, or add processors.

      - alert: PaybeltRedisFillingUp
        expr: max by (server) (paybelt_redis_memory_ratio) > 0.5
        for: 5m
        labels: { severity: page }
        annotations:
          summary: 'Redis {{ $labels.server }} is at {{ $value | humanizePercentage }}; webhooks stop at 60%, and payments at 90%'
          action: >-
            Find the largest queue with "paybelt status". Get it drained, purge an abandoned subscription, or raise maxmemory.

      - alert: PaybeltIntakeFailing
        expr: |
          sum(rate(paybelt_http_request_duration_seconds_count{route="/payments", method="POST", status=~"5.."}[5m]))
            / sum(rate(paybelt_http_request_duration_seconds_count{route="/payments", method="POST"}[5m])) > 0.01
        for: 2m
        labels: { severity: page }
        annotations:
          summary: '{{ $value | humanizePercentage }} of payments get a server error'
          action: >-
            Run "paybelt status", which says why Redis takes no payments. For answers of 500, search the log for level error.

      - alert: PaybeltIntakeSlow
        expr: |
          histogram_quantile(0.99, sum by (le) (
            rate(paybelt_http_request_duration_seconds_bucket{route="/payments", method="POST"}[5m]))) > 0.5
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: One payment in a hundred waits over half a second for its answer
          action: >-
            Look at the gateways' CPU, the fsync time of Redis's disk, and any missing Redis replica. Add gateways, or send batches.

      - alert: PaybeltPaymentsNeedReview
        expr: max(paybelt_payments_awaiting_outcome{status="needs_review"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: '{{ $value }} payments have an unknown outcome'
          action: >-
            Open Needs review in the console. Re-check each, or look it up at the provider and resolve it.

      - alert: PaybeltWebhooksOverdue
        expr: max(paybelt_outbound_overdue_seconds) > 300
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: 'An outbound webhook is {{ $value | humanizeDuration }} late'
          action: >-
            See that a processor is running and has SECRETS_KEY, and whether the receiver is slow. Webhooks out in the console shows its answers.

      - alert: PaybeltListenerHangs
        expr: paybelt_listener_overdue_seconds > 300
        labels: { severity: page }
        annotations:
          summary: 'A call on {{ $labels.instance }} is {{ $value | humanizeDuration }} past its timeout'
          action: >-
            Restart that processor. The call keeps its message until then, so that it never runs twice at once.

      - alert: PaybeltRefundsNeedReview
        expr: max(paybelt_refunds_awaiting_outcome{status="needs_review"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: '{{ $value }} refunds have an unknown outcome'
          action: >-
            Open Needs review in the console. Re-check each, or look it up at the provider and resolve it.
