# docs/observability.md says what to do for each alert.
#
# Every service reports the whole installation's backlog, so those gauges are aggregated with max, never sum.
# `namespace` keeps installations apart; without that label the rules work as they are.
groups:
  - name: chainbell
    rules:
      - alert: ChainbellAbsent
        expr: absent(chainbell_broker_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Chainbell service reports.

      - alert: ChainbellBrokerUnreachable
        expr: min by (namespace) (chainbell_broker_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A service cannot reach NATS.

      - alert: ChainbellStageStalled
        expr: max by (namespace, stage) (chainbell_backlog_oldest_age_seconds{stage!="record"}) > 120
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.stage }} stage is over 2 minutes behind.

      - alert: ChainbellHistoryBehind
        expr: max by (namespace) (chainbell_backlog_oldest_age_seconds{stage="record"}) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The recorder is over 5 minutes behind.

      - alert: ChainbellStorageFilling
        expr: max by (namespace) (chainbell_storage_used_bytes / (chainbell_storage_limit_bytes > 0)) > 0.7
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The broker's storage is {{ $value | humanizePercentage }} full; ingest pauses at 80%.

      - alert: ChainbellAPIErrors
        expr: >-
          sum by (namespace) (rate(chainbell_http_requests_total{status="5xx"}[5m]))
          / sum by (namespace) (rate(chainbell_http_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of API requests fail.

      # The median, since one tenant's slow endpoint owns the tail.
      - alert: ChainbellDeliverySlow
        expr: histogram_quantile(0.5, sum by (namespace, le) (rate(chainbell_delivery_latency_seconds_bucket[5m]))) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most deliveries take over 10 seconds from publishing.

      - alert: ChainbellRetriesLate
        expr: histogram_quantile(0.5, sum by (namespace, le) (rate(chainbell_retry_lateness_seconds_bucket[5m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most retries begin over a minute late.

      # An error status is the receiver's own affair. No reply at all, from most of them, points at our network.
      - alert: ChainbellEndpointsUnreachable
        expr: >-
          sum by (namespace) (rate(chainbell_attempts_total{outcome=~"dns|connection|tls|timeout|blocked"}[5m]))
          / sum by (namespace) (rate(chainbell_attempts_total[5m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most attempts get no reply.

      - alert: ChainbellChannelDisabled
        expr: >-
          max by (namespace, reason) (chainbell_channels_disabled{reason=~"attempts_exhausted|gone"})
          > max by (namespace, reason) (chainbell_channels_disabled offset 15m)
        labels: {severity: info}
        annotations:
          summary: A channel was disabled ({{ $labels.reason }}).

      # The least age, since a replica that has just handed a chain over may still show in a query.
      - alert: ChainbellChainStalled
        expr: max by (namespace, chain) (chainbell_chain_stalled) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Heads on {{ $labels.chain }} have stopped, or come late.

      - alert: ChainbellBlocksUnread
        expr: max by (namespace, chain) (chainbell_chain_unread_age_seconds) > 600
        labels: {severity: critical}
        annotations:
          summary: Blocks on {{ $labels.chain }} are unread, and the gap is not shrinking.
          description: >-
            Their deposits are not notified. Give the indexer a node that has them, or give up with
            `chainbell blockchains skip`. `chainbell doctor` names the heights.

      - alert: ChainbellChainGap
        expr: max by (namespace, chain) (chainbell_chain_gap_waiting_blocks) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Confirmations on {{ $labels.chain }} wait for missing heads.

      - alert: ChainbellTransactionSetAside
        expr: >-
          sum by (namespace) (increase(chainbell_transactions_set_aside_total[1h])) > 0
          or sum by (namespace) (increase(chainbell_indexer_omitted_entries_total[1h])) > 0
          or max by (namespace) (chainbell_transactions_incomplete_age_seconds) > 600
        labels: {severity: critical}
        annotations:
          summary: A transaction was set aside or lacks parts, so a deposit may be missed.

      - alert: ChainbellIndexerStalled
        expr: max by (namespace, waiting_for) (chainbell_indexer_stalled_seconds) > 300
        labels: {severity: critical}
        annotations:
          summary: An indexer has waited 5 minutes for {{ $labels.waiting_for }}.

      - alert: ChainbellEgressProxyFailing
        expr: sum by (namespace) (rate(chainbell_own_faults_total{cause="proxy"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The egress proxy is away or refuses Chainbell.

      - alert: ChainbellMessagesSetAside
        expr: max by (namespace) (chainbell_aside_messages) > 0
        labels: {severity: warning}
        annotations:
          summary: "Messages set aside: {{ $value }}."
