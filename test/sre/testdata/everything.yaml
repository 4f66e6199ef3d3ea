# Every optional part of the chart.
image: {repository: registry.example/chainbell, tag: test, pullSecrets: [{name: registry}]}
nats: {credentialsSecret: nats-credentials, tlsSecret: nats-tls, clientCertificate: true}
settings: {max-backlog: 2000000, egress-ips: [192.0.2.1, 192.0.2.2]}
otlp: {endpoint: "http://collector:4317", protocol: grpc}
env:
  - name: CHAINBELL_EGRESS_PROXY
    valueFrom: {secretKeyRef: {name: proxy, key: url}}
defaults:
  autoscaling: {mode: keda}
  podLabels: {team: payments}
  podAnnotations: {note: test}
  nodeSelector: {pool: general}
  tolerations: [{key: dedicated, operator: Exists}]
services:
  dispatcher:
    resources: {limits: {memory: 1.5Gi}}
  recorder:
    resources: {limits: {memory: 500M}}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
networkPolicy:
  enabled: true
  apiFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
