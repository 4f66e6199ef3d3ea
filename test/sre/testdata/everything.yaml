# Every optional part of the chart.
image: {repository: registry.example/chainbell, tag: 20261226, pullSecrets: [{name: registry}]}
nats: {credentialsSecret: nats-credentials, tlsSecret: nats-tls, clientCertificate: true}
authorities: [{configMap: company-ca}, {secret: database-ca}]
settings: {max-backlog: 2000000, egress-ips: [192.0.2.1, 192.0.2.2]}
otlp: {endpoint: "http://collector:4317", protocol: grpc}
env:
  - name: CHAINBELL_EGRESS_PROXY
    valueFrom: {secretKeyRef: {name: proxy, key: url}}
defaults:
  autoscaling: {mode: keda}
  podLabels: {team: payments, cost-centre: 20261226}
  podAnnotations: {note: test}
  nodeSelector: {pool: general}
  tolerations: [{key: dedicated, operator: Exists}]
services:
  dispatcher:
    resources: {limits: {memory: 1.5Gi}}
  recorder:
    resources: {limits: {memory: 500M}}
indexers:
  ethereum: {family: evm, rpcURL: node-url, settings: {from-block: 24000000}}
  bitcoin:
    family: bitcoin
    rpcURL: node-url
    volumes: [{name: cookie, secret: {secretName: bitcoin-cookie}}]
    volumeMounts: [{name: cookie, mountPath: /cookie}]
  solana: {family: solana, rpcURL: node-url, resources: {limits: {memory: 2Gi}}}
  tron: {family: tron, rpcURL: node-url}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
networkPolicy:
  enabled: true
  apiFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
