# values.schema.json refuses any value that is not described here.
image:
  # Build deploy/Dockerfile and push it to a registry of your own.
  repository: chainbell
  # Empty means the chart's appVersion. Quote a tag such as "1.10", which YAML reads as the number 1.1.
  tag: ""
  # Such as sha256:0a1b…. It decides which image runs, whatever the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret that you create, and the names of its keys. The chart stores no secret itself.
secret:
  name: chainbell
  encryptionKey: encryption-key
  natsURL: nats-url
  databaseURL: database-url
  # Only indexers need it.
  ingestKey: ingest-key

# The services' account, for a cloud's workload identity, say. Chainbell never calls Kubernetes, so no token is mounted.
serviceAccount:
  create: false
  # Empty means the release's name if it is created, and otherwise the namespace's default account.
  name: ""
  annotations: {}

# Private certificate authorities, trusted beside the public ones for NATS, PostgreSQL, receivers, nodes and the
# collector. Each is a ConfigMap or a Secret of PEM files: [{configMap: company-ca}, {secret: database-ca}].
authorities: []

nats:
  # Copies of each stream: 3 on a cluster, 1 on a single server.
  replicas: 3
  # A Secret with a credentials file under the key nats.creds.
  credentialsSecret: ""
  # A Secret with ca.crt and, if clientCertificate is true, tls.crt and tls.key.
  tlsSecret: ""
  clientCertificate: false

# Flags for every service, by name: {retention: 168h, allow-cidr: [10.20.0.0/16]}. See docs/reference/commands.md.
settings: {}

otlp:
  # Such as http://collector:4318. Empty exports nothing.
  endpoint: ""
  protocol: http/protobuf

# Further variables for every service, as in a container. Settings that hold a secret go here, with a secretKeyRef.
env: []
envFrom: []

# What each service has unless it says otherwise under `services`.
defaults:
  # 0 stops the service, and removes its autoscaler.
  replicas: 2
  # GOMEMLIMIT is nine tenths of the memory limit.
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}
  autoscaling:
    # none, cpu, or keda to follow the backlog. `replicas` is then the least.
    mode: none
    maxReplicas: 10
    cpuPercent: 70
    # Waiting batches for each replica.
    lag: 100
    # For each dispatcher, parked deliveries that more dispatchers would send sooner.
    parked: 200
  # The disruption budget. 0 makes none.
  maxUnavailable: 1
  # A drain takes up to 20 seconds.
  terminationGracePeriodSeconds: 30
  podSecurityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  # For the container, over: no privilege escalation, a read-only root, and no capabilities.
  securityContext: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Empty spreads the replicas over nodes. One with no labelSelector selects the service's own pods.
  topologySpreadConstraints: []
  # With restartPolicy: Always, one is a sidecar, such as a database's proxy.
  initContainers: []
  # Further files, as in a pod and its container: a client certificate for PostgreSQL, say.
  volumes: []
  volumeMounts: []

# Each takes what `defaults` has, and its own serviceAccountName, settings, env and envFrom, which win over those above.
services:
  api: {}
  producer: {}
  dispatcher: {}
  retry-scheduler:
    resources:
      requests: {cpu: 100m, memory: 128Mi}
      limits: {memory: 512Mi}
  recorder: {}

# One for each chain, by a name of your choice. Each takes what a service does, but for autoscaling and maxUnavailable,
# and has 1 replica or 0. Since those may hold the services' secrets, it inherits no settings, env, envFrom, volumes,
# volumeMounts, initContainers or serviceAccount.
indexers: {}
#  ethereum:
#    family: evm               # or bitcoin, solana or tron
#    rpcURL: ethereum-rpc-url  # the key in the Secret that holds the node's URL, and after spaces any fallbacks
#    settings: {mempool: true} # flags of `chainbell index`, such as quorum: 2, rpc-rate: 10 or traces: "off"
#    egress: [{to: [{ipBlock: {cidr: 10.1.2.3/32}}]}] # with networkPolicy, the way to a node on a private address

# The API's Service.
service:
  type: ClusterIP
  port: 8080
  annotations: {}

# How KEDA reaches the NATS monitoring port. The defaults fit deploy/kubernetes/nats.yaml; {namespace} is the release's.
keda:
  natsMonitoring: nats.{namespace}.svc.cluster.local:8222
  account: CHAINBELL
  useHTTPS: false

# These need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  # --set-file prometheusRule.rules=deploy/prometheus/alerts.yaml
  rules: ""
  labels: {}

networkPolicy:
  enabled: false
  # Peers that may reach the API, and /metrics, which KEDA reads too. Empty means any.
  apiFrom: []
  metricsFrom: []
  # What every service, but no indexer, may reach besides DNS: NATS, PostgreSQL and the collector.
  egress:
    - ports: [{port: 4222}, {port: 5432}, {port: 4317}, {port: 4318}]
      to: [{podSelector: {}}]
  # The dispatcher, the indexers and the API (for RPC nodes) may also reach every address but these.
  blockedIPv4: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
  blockedIPv6: ["fc00::/7", "fe80::/10"]
