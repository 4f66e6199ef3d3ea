# Each alert names a `chain`, or the part of the installation as `role`. A critical one should page.
# `unless` keeps a symptom quiet while the alert for its cause fires.
#
# Every service reports the whole installation's backlog, so those gauges are aggregated with max, never sum.
# `namespace` keeps installations apart; without that label the rules work as they are.
groups:
  - name: chainbell
    interval: 15s
    rules:
      - alert: ChainbellAbsent
        expr: absent(chainbell_broker_up)
        for: 2m
        labels: {severity: critical, role: all}
        annotations:
          summary: No Chainbell service reports.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#absent

      - alert: ChainbellServiceDown
        expr: max by (namespace, role) (chainbell_service_replicas) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.role }} is running.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#servicedown

      - alert: ChainbellDatabaseDown
        expr: max by (namespace) (chainbell_database_up) == 0
        for: 1m
        labels: {severity: critical, role: database}
        annotations:
          summary: No service can reach the database.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#databasedown

      - alert: ChainbellBrokerUnreachable
        expr: min by (namespace) (chainbell_broker_up) == 0
        for: 2m
        labels: {severity: critical, role: broker}
        annotations:
          summary: A service cannot reach NATS.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#brokerunreachable

      # It outlasts the restart of one server.
      - alert: ChainbellBrokerRedundancyLost
        expr: max by (namespace, server) (chainbell_broker_missing_replicas) > 0
        for: 3m
        labels: {severity: warning, role: broker}
        annotations:
          summary: The streams lack their replicas on the NATS server {{ $labels.server }}.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#brokerredundancylost

      - alert: ChainbellStageStalled
        expr: >-
          max by (namespace, stage) (chainbell_backlog_oldest_age_seconds{stage="ingest"}) > 120
          unless on (namespace) (max by (namespace, role) (chainbell_service_replicas{role="producer"}) == 0)
        for: 5m
        labels: {severity: critical, role: producer}
        annotations:
          summary: The producer is over 2 minutes behind.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#stagestalled

      - alert: ChainbellStageStalled
        expr: >-
          max by (namespace, stage) (chainbell_backlog_oldest_age_seconds{stage=~"dispatch|retry"}) > 120
          unless on (namespace) (max by (namespace, role) (chainbell_service_replicas{role="dispatcher"}) == 0)
        for: 5m
        labels: {severity: critical, role: dispatcher}
        annotations:
          summary: The dispatcher is over 2 minutes behind.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#stagestalled

      - alert: ChainbellStageStalled
        expr: >-
          max by (namespace, stage) (chainbell_backlog_oldest_age_seconds{stage="schedule"}) > 120
          unless on (namespace) (max by (namespace, role) (chainbell_service_replicas{role="retry-scheduler"}) == 0)
        for: 5m
        labels: {severity: critical, role: retry-scheduler}
        annotations:
          summary: The retry-scheduler is over 2 minutes behind.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#stagestalled

      - alert: ChainbellHistoryBehind
        expr: >-
          max by (namespace) (chainbell_backlog_oldest_age_seconds{stage="record"}) > 300
          unless on (namespace) (max by (namespace, role) (chainbell_service_replicas{role="recorder"}) == 0)
          unless on (namespace) (max by (namespace) (chainbell_database_up) == 0)
        for: 5m
        labels: {severity: warning, role: recorder}
        annotations:
          summary: The recorder is over 5 minutes behind.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#historybehind

      - alert: ChainbellStorageFilling
        expr: max by (namespace) (chainbell_storage_used_bytes / (chainbell_storage_limit_bytes > 0)) > 0.7
        for: 5m
        labels: {severity: critical, role: broker}
        annotations:
          summary: The broker's storage is {{ $value | humanizePercentage }} full; ingest pauses at 80%.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#storagefilling

      - alert: ChainbellAPIErrors
        expr: >-
          sum by (namespace) (rate(chainbell_http_requests_total{status="5xx"}[5m]))
          / sum by (namespace) (rate(chainbell_http_requests_total[5m])) > 0.05
          unless on (namespace) (max by (namespace, role) (chainbell_service_replicas{role="recorder"}) == 0)
          unless on (namespace) (max by (namespace) (chainbell_database_up) == 0)
          unless on (namespace) (chainbell_broker_up == 0)
        for: 5m
        labels: {severity: critical, role: api}
        annotations:
          summary: Over 5% of API requests fail.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#apierrors

      # These two leave out the wait for an endpoint, which is its tenant's affair.
      - alert: ChainbellDeliverySlow
        expr: histogram_quantile(0.5, sum by (namespace, le) (rate(chainbell_queue_wait_seconds_bucket{queue="first"}[5m]))) > 10
        for: 15m
        labels: {severity: warning, role: dispatcher}
        annotations:
          summary: Most deliveries reach a dispatcher over 10 seconds after publishing.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#deliveryslow

      - alert: ChainbellRetriesLate
        expr: histogram_quantile(0.5, sum by (namespace, le) (rate(chainbell_queue_wait_seconds_bucket{queue="retry"}[5m]))) > 60
        for: 15m
        labels: {severity: warning, role: dispatcher}
        annotations:
          summary: Most retries reach a dispatcher over a minute late.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#retrieslate

      # Projects, not attempts: one tenant's dead endpoints count once, however much they are sent.
      - alert: ChainbellEndpointsUnreachable
        expr: >-
          max by (namespace) (
            chainbell_projects_attempted{reached="false"} > ignoring (reached) chainbell_projects_attempted{reached="true"}
          ) >= 3
        for: 15m
        labels: {severity: warning, role: dispatcher}
        annotations:
          summary: A dispatcher gets no reply from most projects.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#endpointsunreachable

      - alert: ChainbellEgressProxyFailing
        expr: sum by (namespace) (rate(chainbell_own_faults_total{cause="proxy"}[2m])) > 0
        for: 3m
        labels: {severity: critical, role: dispatcher}
        annotations:
          summary: The egress proxy is away or refuses Chainbell.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#egressproxyfailing

      - alert: ChainbellChainStalled
        expr: >-
          max by (namespace, chain) (chainbell_chain_stalled) > 0
          unless on (namespace) (max by (namespace, role) (chainbell_service_replicas{role=~"api|producer"}) == 0)
          unless on (namespace, chain) (label_replace(chainbell_indexer_stalled_seconds, "chain", "$1", "chain_gid", "(.*)") > 300)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Heads on {{ $labels.chain }} have stopped, or come late.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#chainstalled

      # An indexer that has never reached its node knows only its family.
      - alert: ChainbellIndexerStalled
        expr: >-
          max by (namespace, chain, family, waiting_for) (label_replace(chainbell_indexer_stalled_seconds, "chain", "$1", "chain_gid", "(.*)")) > 300
          unless on (namespace) (max by (namespace, role) (chainbell_service_replicas{role="api"}) == 0)
          unless on (namespace) (chainbell_broker_up == 0)
        labels: {severity: critical, role: indexer}
        annotations:
          summary: The indexer of {{ or $labels.chain $labels.family }} has waited 5 minutes for {{ $labels.waiting_for }}.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#indexerstalled

      # For a chain whose blocks' times don't show it.
      - alert: ChainbellIndexerBehind
        expr: >-
          max by (namespace, chain) (label_replace(
            chainbell_indexer_lag_blocks > 100 and chainbell_indexer_lag_blocks >= chainbell_indexer_lag_blocks offset 5m,
            "chain", "$1", "chain_gid", "(.*)"
          ))
          unless on (namespace) (max by (namespace, role) (chainbell_service_replicas{role="api"}) == 0)
          unless on (namespace) (chainbell_broker_up == 0)
          unless on (namespace, chain) (chainbell_chain_stalled > 0)
          unless on (namespace, chain) (label_replace(chainbell_indexer_stalled_seconds, "chain", "$1", "chain_gid", "(.*)") > 300)
        for: 5m
        labels: {severity: critical, role: indexer}
        annotations:
          summary: The indexer of {{ $labels.chain }} is far behind its node, and is not catching up.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#indexerbehind

      - alert: ChainbellBlocksUnread
        expr: >-
          max by (namespace, chain) (chainbell_chain_unread_age_seconds) > 600
          unless on (namespace, chain) (chainbell_chain_stalled > 0)
        labels: {severity: critical}
        annotations:
          summary: Blocks on {{ $labels.chain }} are unread, and the gap is not shrinking.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#blocksunread

      - alert: ChainbellChainGap
        expr: >-
          max by (namespace, chain) (chainbell_chain_gap_waiting_blocks) > 0
          unless on (namespace, chain) (chainbell_chain_stalled > 0)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Confirmations on {{ $labels.chain }} wait for missing heads.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#chaingap

      - alert: ChainbellTransactionSetAside
        expr: >-
          sum by (namespace) (increase(chainbell_transactions_set_aside_total[1h])) > 0
          or sum by (namespace) (increase(chainbell_indexer_omitted_entries_total[1h])) > 0
          or max by (namespace, chain) (chainbell_transactions_incomplete_age_seconds) > 600
        labels: {severity: critical, role: producer}
        annotations:
          summary: A transaction was set aside or lacks parts, so a deposit may be missed.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#transactionsetaside

      - alert: ChainbellMessagesSetAside
        expr: max by (namespace) (chainbell_aside_messages) > 0
        labels: {severity: warning, role: broker}
        annotations:
          summary: "Messages set aside: {{ $value }}."
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#messagessetaside

      # Only information, since any tenant can cause it by tracking a wallet that already has money.
      - alert: ChainbellBalancesDiffer
        expr: >-
          max by (namespace, chain) (chainbell_balances_differing)
          > min by (namespace, chain) (min_over_time(chainbell_balances_differing[1h]))
        for: 15m
        labels: {severity: info}
        annotations:
          summary: More balances on {{ $labels.chain }} differ from the node's.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#balancesdiffer

      # One tenant's broken token is quiet while any other look-up succeeds.
      - alert: ChainbellBalanceLookupsFailing
        expr: >-
          sum by (namespace, chain) (rate(chainbell_balance_lookups_total{result="failed"}[5m])) > 0
          unless sum by (namespace, chain) (increase(chainbell_balance_lookups_total{result=~"agrees|differs"}[15m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: No balance on {{ $labels.chain }} can be checked.
          runbook_url: https://github.com/chainbell/chainbell/blob/main/docs/observability.md#balancelookupsfailing
