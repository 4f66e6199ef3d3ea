# Chainbell as separate services on one machine, for development. See docs/kubernetes.md.
#
#   docker compose up -d --build --scale dispatcher=3
#   docker compose exec api chainbell init     # prints the first keys, once
#   docker compose --profile evm up -d         # with CHAINBELL_INGEST_KEY and EVM_RPC_URL in .env
name: chainbell

x-environment: &environment
  CHAINBELL_NATS_URL: nats://nats:4222
  # The default is public: it spells "development-only-key-do-not-use!". Set your own before the first start.
  CHAINBELL_ENCRYPTION_KEY: ${CHAINBELL_ENCRYPTION_KEY:-ZGV2ZWxvcG1lbnQtb25seS1rZXktZG8tbm90LXVzZSE=}
  CHAINBELL_OPS_LISTEN: 0.0.0.0:9464
  CHAINBELL_PUBLIC_URL: ${CHAINBELL_PUBLIC_URL:-}
  CHAINBELL_ALLOW_HTTP: ${CHAINBELL_ALLOW_HTTP:-false}
  CHAINBELL_ALLOW_CIDR: ${CHAINBELL_ALLOW_CIDR:-}
  CHAINBELL_RETRY_SCHEDULE: ${CHAINBELL_RETRY_SCHEDULE:-}
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
  # Nine tenths of mem_limit.
  GOMEMLIMIT: 921MiB

x-history: &history
  CHAINBELL_DATABASE_URL: postgres://chainbell:${POSTGRES_PASSWORD:-development}@postgres:5432/chainbell?sslmode=disable

x-service: &service
  build:
    context: .
    dockerfile: deploy/Dockerfile
  environment: *environment
  # Each service waits for what it needs by itself; this order makes the broker stop last.
  depends_on: [nats, postgres, collector]
  restart: unless-stopped
  # A drain takes up to 20 seconds.
  stop_grace_period: 30s
  mem_limit: 1g
  read_only: true
  # A large upload needs somewhere to wait.
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-indexer: &indexer
  <<: *service
  depends_on: [api]
  extra_hosts: ["host.docker.internal:host-gateway"]

x-indexer-environment: &indexer-environment
  CHAINBELL_API_URL: http://api:8080
  CHAINBELL_INGEST_KEY: ${CHAINBELL_INGEST_KEY:-}
  CHAINBELL_OPS_LISTEN: 0.0.0.0:9464
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
  GOMEMLIMIT: 921MiB

services:
  api:
    <<: *service
    command: [api]
    environment:
      <<: [*environment, *history]
      CHAINBELL_LISTEN: 0.0.0.0:8080
      CHAINBELL_TRACE_URL: http://127.0.0.1:16686/trace/{trace_id}
    ports: ["127.0.0.1:8080:8080"]

  producer:
    <<: *service
    command: [producer]

  dispatcher:
    <<: *service
    command: [dispatcher]
    extra_hosts: ["host.docker.internal:host-gateway"]

  retry-scheduler:
    <<: *service
    command: [retry-scheduler]

  recorder:
    <<: *service
    command: [recorder]
    environment:
      <<: [*environment, *history]

  index-evm:
    <<: *indexer
    profiles: [evm]
    command: [index, evm]
    environment:
      <<: *indexer-environment
      CHAINBELL_RPC_URL: ${EVM_RPC_URL:-}
      CHAINBELL_TRACES: ${EVM_TRACES:-on}

  index-bitcoin:
    <<: *indexer
    profiles: [bitcoin]
    command: [index, bitcoin]
    environment:
      <<: *indexer-environment
      CHAINBELL_RPC_URL: ${BITCOIN_RPC_URL:-}

  index-solana:
    <<: *indexer
    profiles: [solana]
    command: [index, solana]
    environment:
      <<: *indexer-environment
      CHAINBELL_RPC_URL: ${SOLANA_RPC_URL:-}

  index-tron:
    <<: *indexer
    profiles: [tron]
    command: [index, tron]
    environment:
      <<: *indexer-environment
      CHAINBELL_RPC_URL: ${TRON_RPC_URL:-}
      CHAINBELL_TRACES: ${TRON_TRACES:-on}

  # An endpoint for a channel, at http://receiver:9000.
  receiver:
    profiles: [receiver]
    image: node:22-alpine
    command: [node, /examples/channel-receiver/receiver.mjs]
    environment:
      HOST: 0.0.0.0
      PORT: "9000"
      WEBHOOK_SECRET: ${WEBHOOK_SECRET:-}
    volumes: ["./examples:/examples:ro"]
    user: node
    init: true

  nats:
    image: nats:2.15.3-alpine
    command: [--config, /etc/nats/chainbell.conf]
    volumes: ["./deploy/compose/nats.conf:/etc/nats/chainbell.conf:ro", "nats:/data"]
    ports: ["127.0.0.1:4222:4222"]
    restart: unless-stopped

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: chainbell
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-development}
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped

  collector:
    image: otel/opentelemetry-collector-contrib:0.140.1
    command: [--config, /etc/collector.yaml]
    volumes: ["./deploy/collector/collector.yaml:/etc/collector.yaml:ro"]
    ports: ["127.0.0.1:4318:4318", "127.0.0.1:8889:8889"]
    depends_on: [jaeger]
    restart: unless-stopped

  jaeger:
    image: jaegertracing/jaeger:2.13.0
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
    ports: ["127.0.0.1:16686:16686"]
    restart: unless-stopped

volumes:
  nats:
  postgres:
