# promtool test rules deploy/prometheus/alerts_test.yaml
# A check with no exp_alerts expects silence.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: every service goes away
    interval: 1m
    input_series:
      - {series: 'chainbell_broker_up{pod="a"}', values: 1x5 stale}
    alert_rule_test:
      - {eval_time: 5m, alertname: ChainbellAbsent}
      - eval_time: 12m
        alertname: ChainbellAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No Chainbell service reports."}

  - name: one pod loses the broker, briefly and then for good
    interval: 1m
    input_series:
      - {series: 'chainbell_broker_up{pod="a"}', values: 1x20}
      - {series: 'chainbell_broker_up{pod="b"}', values: 1 0 1 1 0x16}
    alert_rule_test:
      - {eval_time: 2m, alertname: ChainbellBrokerUnreachable}
      - eval_time: 7m
        alertname: ChainbellBrokerUnreachable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "A service cannot reach NATS."}

  - name: replicas that report one backlog raise one alert, and are not added up
    interval: 1m
    input_series:
      - {series: 'chainbell_backlog_oldest_age_seconds{stage="dispatch",pod="a"}', values: 100x10 200x10}
      - {series: 'chainbell_backlog_oldest_age_seconds{stage="dispatch",pod="b"}', values: 100x10 200x10}
      - {series: 'chainbell_backlog_oldest_age_seconds{stage="record",pod="a"}', values: 200x10 400x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: ChainbellStageStalled}
      - {eval_time: 10m, alertname: ChainbellHistoryBehind}
      - eval_time: 18m
        alertname: ChainbellStageStalled
        exp_alerts:
          - exp_labels: {severity: critical, stage: dispatch}
            exp_annotations: {summary: "The dispatch stage is over 2 minutes behind."}
      - eval_time: 18m
        alertname: ChainbellHistoryBehind
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The recorder is over 5 minutes behind."}

  - name: storage fills, and an unknown limit is not a full one
    interval: 1m
    input_series:
      - {series: 'chainbell_storage_used_bytes{namespace="known"}', values: 50x10 75x10}
      - {series: 'chainbell_storage_limit_bytes{namespace="known"}', values: 100x21}
      - {series: 'chainbell_storage_used_bytes{namespace="unknown"}', values: 75x21}
      - {series: 'chainbell_storage_limit_bytes{namespace="unknown"}', values: 0x21}
    alert_rule_test:
      - {eval_time: 10m, alertname: ChainbellStorageFilling}
      - eval_time: 18m
        alertname: ChainbellStorageFilling
        exp_alerts:
          - exp_labels: {severity: critical, namespace: known}
            exp_annotations: {summary: "The broker's storage is 75% full; ingest pauses at 80%."}

  - name: server errors count, and client errors do not
    interval: 1m
    input_series:
      - {series: 'chainbell_http_requests_total{status="4xx"}', values: 0+100x30}
      - {series: 'chainbell_http_requests_total{status="5xx"}', values: 0+1x10 30+20x19}
    alert_rule_test:
      - {eval_time: 10m, alertname: ChainbellAPIErrors}
      - eval_time: 25m
        alertname: ChainbellAPIErrors
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Over 5% of API requests fail."}

  - name: a slow tail is quiet, and a slow majority is not
    interval: 1m
    input_series:
      - {series: 'chainbell_delivery_latency_seconds_bucket{le="10"}', values: 0+90x20 1810+10x30}
      - {series: 'chainbell_delivery_latency_seconds_bucket{le="30"}', values: 0+100x51}
      - {series: 'chainbell_delivery_latency_seconds_bucket{le="+Inf"}', values: 0+100x51}
      - {series: 'chainbell_retry_lateness_seconds_bucket{le="60"}', values: 0+90x20 1810+10x30}
      - {series: 'chainbell_retry_lateness_seconds_bucket{le="300"}', values: 0+100x51}
      - {series: 'chainbell_retry_lateness_seconds_bucket{le="+Inf"}', values: 0+100x51}
    alert_rule_test:
      - {eval_time: 20m, alertname: ChainbellDeliverySlow}
      - {eval_time: 20m, alertname: ChainbellRetriesLate}
      - eval_time: 45m
        alertname: ChainbellDeliverySlow
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Most deliveries take over 10 seconds from publishing."}
      - eval_time: 45m
        alertname: ChainbellRetriesLate
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Most retries begin over a minute late."}

  - name: error statuses are quiet, and no replies are not
    interval: 1m
    input_series:
      - {series: 'chainbell_attempts_total{outcome="http_error"}', values: 0+100x50}
      - {series: 'chainbell_attempts_total{outcome="dns"}', values: 0x20 200+200x29}
    alert_rule_test:
      - {eval_time: 20m, alertname: ChainbellEndpointsUnreachable}
      - eval_time: 45m
        alertname: ChainbellEndpointsUnreachable
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Most attempts get no reply."}

  - name: a channel is disabled by failures, another by its tenant
    interval: 1m
    input_series:
      - {series: 'chainbell_channels_disabled{reason="gone"}', values: 1x20 2x30}
      - {series: 'chainbell_channels_disabled{reason="manual"}', values: 0x20 1x30}
    alert_rule_test:
      - {eval_time: 20m, alertname: ChainbellChannelDisabled}
      - eval_time: 22m
        alertname: ChainbellChannelDisabled
        exp_alerts:
          - exp_labels: {severity: info, reason: gone}
            exp_annotations: {summary: "A channel was disabled (gone)."}
      - {eval_time: 40m, alertname: ChainbellChannelDisabled}

  - name: one chain stalls for a moment, and another for long
    interval: 1m
    input_series:
      - {series: 'chainbell_chain_stalled{chain="eip155:1", pod="a"}', values: 0x2 1x20}
      - {series: 'chainbell_chain_stalled{chain="eip155:1", pod="b"}', values: 0x2 1x20}
      - {series: 'chainbell_chain_stalled{chain="bip122:0", pod="a"}', values: 0x2 1x3 0x17}
    alert_rule_test:
      - {eval_time: 6m, alertname: ChainbellChainStalled}
      - eval_time: 10m
        alertname: ChainbellChainStalled
        exp_alerts:
          - exp_labels: {severity: critical, chain: "eip155:1"}
            exp_annotations: {summary: "Heads on eip155:1 have stopped, or come late."}

  - name: one gap is being filled, and another is stuck until it is skipped
    interval: 1m
    input_series:
      - {series: 'chainbell_chain_unread_age_seconds{chain="eip155:1"}', values: 0+60x15 0x5}
      - {series: 'chainbell_chain_unread_age_seconds{chain="bip122:0"}', values: 30x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: ChainbellBlocksUnread}
      - eval_time: 12m
        alertname: ChainbellBlocksUnread
        exp_alerts:
          - exp_labels: {severity: critical, chain: "eip155:1"}
            exp_annotations:
              summary: Blocks on eip155:1 are unread, and the gap is not shrinking.
              description: >-
                Their deposits are not notified. Give the indexer a node that has them, or give up with
                `chainbell blockchains skip`. `chainbell doctor` names the heights.
      - {eval_time: 18m, alertname: ChainbellBlocksUnread}

  - name: a gap closes, and another stays
    interval: 1m
    input_series:
      - {series: 'chainbell_chain_gap_waiting_blocks{chain="eip155:1"}', values: 1x5 0x5 2x20}
    alert_rule_test:
      - {eval_time: 11m, alertname: ChainbellChainGap}
      - eval_time: 25m
        alertname: ChainbellChainGap
        exp_alerts:
          - exp_labels: {severity: critical, chain: "eip155:1"}
            exp_annotations: {summary: "Confirmations on eip155:1 wait for missing heads."}

  - name: messages are set aside and then discarded
    interval: 1m
    input_series:
      - {series: 'chainbell_aside_messages{pod="a"}', values: 0 3 3 0}
      - {series: 'chainbell_aside_messages{pod="b"}', values: 0 3 3 0}
    alert_rule_test:
      - eval_time: 2m
        alertname: ChainbellMessagesSetAside
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Messages set aside: 3."}
      - {eval_time: 3m, alertname: ChainbellMessagesSetAside}

  - name: a transaction is set aside, and later another lacks parts
    interval: 1m
    input_series:
      - {series: chainbell_transactions_set_aside_total, values: 0x4 1x120}
      - {series: 'chainbell_transactions_incomplete_age_seconds{chain="eip155:1"}', values: 0x90 0+60x30}
    alert_rule_test:
      - {eval_time: 3m, alertname: ChainbellTransactionSetAside}
      - &missed
        eval_time: 6m
        alertname: ChainbellTransactionSetAside
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "A transaction was set aside or lacks parts, so a deposit may be missed."}
      - {eval_time: 95m, alertname: ChainbellTransactionSetAside}
      - {<<: *missed, eval_time: 110m}

  - name: the proxy refuses once, and then for good
    interval: 1m
    input_series:
      - {series: 'chainbell_own_faults_total{cause="proxy"}', values: 0 1x10 1+30x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: ChainbellEgressProxyFailing}
      - eval_time: 20m
        alertname: ChainbellEgressProxyFailing
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The egress proxy is away or refuses Chainbell."}

  - name: an indexer waits for its node
    interval: 1m
    input_series:
      - {series: 'chainbell_indexer_stalled_seconds{waiting_for="node 1"}', values: 0+60x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: ChainbellIndexerStalled}
      - eval_time: 7m
        alertname: ChainbellIndexerStalled
        exp_alerts:
          - exp_labels: {severity: critical, waiting_for: node 1}
            exp_annotations: {summary: An indexer has waited 5 minutes for node 1.}
