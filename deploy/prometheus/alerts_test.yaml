# promtool test rules deploy/prometheus/alerts_test.yaml
# Each check lists every alert that fires at its time, so one with no exp_samples expects silence.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: every service goes away
    interval: 1m
    input_series:
      - {series: 'chainbell_broker_up{pod="a"}', values: 1x5 stale}
    promql_expr_test:
      - {eval_time: 5m, expr: &firing 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'}
      - eval_time: 9m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellAbsent", role="all"}'}

  - name: one pod loses the broker, briefly and then for good
    interval: 1m
    input_series:
      - &up {series: chainbell_broker_up, values: 1x120}
      - {series: 'chainbell_broker_up{pod="b"}', values: 1 0 1 1 0x16}
    promql_expr_test:
      - {eval_time: 2m, expr: *firing}
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellBrokerUnreachable", role="broker"}'}

  - name: a NATS server restarts, and later stays away
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_broker_missing_replicas{server="nats-1"}', values: 0 14 14 0x5 14x10}
    promql_expr_test:
      - {eval_time: 2m, expr: *firing}
      - eval_time: 13m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellBrokerRedundancyLost", role="broker", server="nats-1"}'}

  - name: the producers are gone, which is why ingest and the chain stand still
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_service_replicas{role="producer",pod="a"}', values: 2 0 2 0x20}
      - {series: 'chainbell_service_replicas{role="producer",pod="b"}', values: 2 2 2 0x20}
      - {series: 'chainbell_backlog_oldest_age_seconds{stage="ingest"}', values: 0x2 0+60x20}
      - {series: 'chainbell_chain_stalled{chain="eip155:1"}', values: 0x4 1x20}
    promql_expr_test:
      - {eval_time: 2m, expr: *firing}
      - eval_time: 4m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellServiceDown", role="producer"}'}
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellServiceDown", role="producer"}'}

  - name: one pod loses the database, and then all do, which is why the recorder lags and requests fail
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_database_up{pod="a"}', values: 0x30}
      - {series: 'chainbell_database_up{pod="b"}', values: 1x5 0x24}
      - {series: 'chainbell_backlog_oldest_age_seconds{stage="record"}', values: 0x5 0+60x24}
      - {series: 'chainbell_http_requests_total{status="5xx"}', values: 0x5 0+60x24}
    promql_expr_test:
      - {eval_time: 5m, expr: *firing}
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellDatabaseDown", role="database"}'}
      - eval_time: 25m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellDatabaseDown", role="database"}'}

  - name: replicas that report one backlog raise one alert, and are not added up
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_backlog_oldest_age_seconds{stage="dispatch",pod="a"}', values: 100x10 200x10}
      - {series: 'chainbell_backlog_oldest_age_seconds{stage="dispatch",pod="b"}', values: 100x10 200x10}
      - {series: 'chainbell_backlog_oldest_age_seconds{stage="ingest"}', values: 100x10 200x10}
      - {series: 'chainbell_backlog_oldest_age_seconds{stage="schedule"}', values: 100x10 200x10}
      - {series: 'chainbell_backlog_oldest_age_seconds{stage="record"}', values: 200x10 400x10}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing}
      - eval_time: 18m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellStageStalled", role="dispatcher", stage="dispatch"}'}
          - {value: 1, labels: '{alertname="ChainbellStageStalled", role="producer", stage="ingest"}'}
          - {value: 1, labels: '{alertname="ChainbellStageStalled", role="retry-scheduler", stage="schedule"}'}
          - {value: 1, labels: '{alertname="ChainbellHistoryBehind", role="recorder"}'}

  - name: storage fills, and an unknown limit is not a full one
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_storage_used_bytes{namespace="known"}', values: 50x10 75x10}
      - {series: 'chainbell_storage_limit_bytes{namespace="known"}', values: 100x21}
      - {series: 'chainbell_storage_used_bytes{namespace="unknown"}', values: 75x21}
      - {series: 'chainbell_storage_limit_bytes{namespace="unknown"}', values: 0x21}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing}
      - eval_time: 18m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellStorageFilling", role="broker", namespace="known"}'}

  - name: server errors count, and client errors do not
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_http_requests_total{status="4xx"}', values: 0+100x30}
      - {series: 'chainbell_http_requests_total{status="5xx"}', values: 0+1x10 30+20x19}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing}
      - eval_time: 25m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellAPIErrors", role="api"}'}

  - name: a slow tail is quiet, and a slow majority is not
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_queue_wait_seconds_bucket{queue="first",le="10"}', values: 0+90x20 1810+10x30}
      - {series: 'chainbell_queue_wait_seconds_bucket{queue="first",le="30"}', values: 0+100x51}
      - {series: 'chainbell_queue_wait_seconds_bucket{queue="first",le="+Inf"}', values: 0+100x51}
      - {series: 'chainbell_queue_wait_seconds_bucket{queue="retry",le="60"}', values: 0+90x20 1810+10x30}
      - {series: 'chainbell_queue_wait_seconds_bucket{queue="retry",le="300"}', values: 0+100x51}
      - {series: 'chainbell_queue_wait_seconds_bucket{queue="retry",le="+Inf"}', values: 0+100x51}
    promql_expr_test:
      - {eval_time: 20m, expr: *firing}
      - eval_time: 45m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellDeliverySlow", role="dispatcher"}'}
          - {value: 1, labels: '{alertname="ChainbellRetriesLate", role="dispatcher"}'}

  - name: two projects are down, then many among more, and then most
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_projects_attempted{reached="false"}', values: 2x20 10x20 10x20}
      - {series: 'chainbell_projects_attempted{reached="true"}', values: 0x20 50x20 1x20}
    promql_expr_test:
      - {eval_time: 20m, expr: *firing}
      - {eval_time: 40m, expr: *firing}
      - eval_time: 60m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellEndpointsUnreachable", role="dispatcher"}'}

  - name: the proxy refuses once, and then for good
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_own_faults_total{cause="proxy"}', values: 0 1x10 1+30x10}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing}
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellEgressProxyFailing", role="dispatcher"}'}

  - name: one chain stalls for a moment, and another for long
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_chain_stalled{chain="eip155:1", pod="a"}', values: 0x2 1x20}
      - {series: 'chainbell_chain_stalled{chain="eip155:1", pod="b"}', values: 0x2 1x20}
      - {series: 'chainbell_chain_stalled{chain="bip122:0", pod="a"}', values: 0x2 1x3 0x17}
    promql_expr_test:
      - {eval_time: 6m, expr: *firing}
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellChainStalled", chain="eip155:1"}'}

  - name: an indexer waits for its node, which is why its chain stalls
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_indexer_stalled_seconds{family="evm", chain_gid="eip155:1", waiting_for="node 1"}', values: 0+60x20}
      - {series: 'chainbell_indexer_lag_blocks{chain_gid="eip155:1"}', values: 500x20}
      - {series: 'chainbell_chain_stalled{chain="eip155:1"}', values: 0x2 1x20}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing}
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellIndexerStalled", role="indexer", chain="eip155:1", family="evm", waiting_for="node 1"}'}

  - name: one indexer is catching up, and another is falling behind
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_indexer_lag_blocks{chain_gid="eip155:1"}', values: 10000-100x20}
      - {series: 'chainbell_indexer_lag_blocks{chain_gid="eip155:31337"}', values: 10000+100x20}
    promql_expr_test:
      - {eval_time: 6m, expr: *firing}
      - eval_time: 12m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellIndexerBehind", role="indexer", chain="eip155:31337"}'}

  - name: one gap is being filled, and another is stuck until it is skipped
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_chain_unread_age_seconds{chain="eip155:1"}', values: 0+60x15 0x5}
      - {series: 'chainbell_chain_unread_age_seconds{chain="bip122:0"}', values: 30x20}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing}
      - eval_time: 12m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellBlocksUnread", chain="eip155:1"}'}
      - {eval_time: 18m, expr: *firing}

  - name: a gap closes, and another stays
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_chain_gap_waiting_blocks{chain="eip155:1"}', values: 1x5 0x5 2x20}
    promql_expr_test:
      - {eval_time: 11m, expr: *firing}
      - eval_time: 25m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellChainGap", chain="eip155:1"}'}

  - name: messages are set aside and then discarded
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_aside_messages{pod="a"}', values: 0 3 3 0}
      - {series: 'chainbell_aside_messages{pod="b"}', values: 0 3 3 0}
    promql_expr_test:
      - eval_time: 2m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellMessagesSetAside", role="broker"}'}
      - {eval_time: 3m, expr: *firing}

  - name: a transaction is set aside, and later another lacks parts
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_transactions_set_aside_total', values: 0x4 1x120}
      - {series: 'chainbell_transactions_incomplete_age_seconds{chain="eip155:1"}', values: 0x90 0+60x30}
    promql_expr_test:
      - {eval_time: 3m, expr: *firing}
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellTransactionSetAside", role="producer"}'}
      - {eval_time: 95m, expr: *firing}
      - eval_time: 110m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellTransactionSetAside", role="producer", chain="eip155:1"}'}

  - name: old differences are quiet, and a new one is told for an hour
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_balances_differing{chain="eip155:1"}', values: 7x20 8x99}
    promql_expr_test:
      - {eval_time: 20m, expr: *firing}
      - eval_time: 40m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellBalancesDiffer", chain="eip155:1"}'}
      - {eval_time: 90m, expr: *firing}

  - name: some look-ups fail, and then all
    interval: 1m
    input_series:
      - *up
      - {series: 'chainbell_balance_lookups_total{chain="eip155:1", result="failed"}', values: 0+10x80}
      - {series: 'chainbell_balance_lookups_total{chain="eip155:1", result="agrees"}', values: 0+1x30 30x50}
    promql_expr_test:
      - {eval_time: 30m, expr: *firing}
      - eval_time: 70m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ChainbellBalanceLookupsFailing", chain="eip155:1"}'}
