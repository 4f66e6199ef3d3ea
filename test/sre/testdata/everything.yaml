# Every optional part of the chart.
image:
  repository: registry.example/chainbell
  tag: 20261226
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  pullSecrets: [{name: registry}]
serviceAccount: {create: true, annotations: {example.com/role: chainbell}}
nats: {credentialsSecret: nats-credentials, tlsSecret: nats-tls, clientCertificate: true}
authorities: [{configMap: company-ca}, {secret: database-ca}]
settings: {max-backlog: 2000000, egress-ips: [192.0.2.1, 192.0.2.2]}
otlp: {endpoint: "http://collector:4317", protocol: grpc}
env:
  - name: CHAINBELL_EGRESS_PROXY
    valueFrom: {secretKeyRef: {name: proxy, key: url}}
  - {name: TEAM, value: everyone}
envFrom: [{secretRef: {name: sign-on}}]
defaults:
  priorityClassName: payments
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}]
  securityContext: {runAsUser: 1234}
  volumes: [{name: database-certificate, secret: {secretName: database-certificate}}]
  volumeMounts: [{name: database-certificate, mountPath: /database}]
  autoscaling: {mode: keda}
  podLabels: {team: payments, cost-centre: 20261226}
  podAnnotations: {note: test}
  nodeSelector: {pool: general}
  tolerations: [{key: dedicated, operator: Exists}]
services:
  dispatcher:
    resources: {limits: {memory: 1.5Gi}}
    settings: {log-level: warn, max-backlog: 5}
    env: [{name: TEAM, value: delivery}, {name: GOMAXPROCS, value: 4}]
  recorder:
    resources: {limits: {memory: 500M}}
    serviceAccountName: recorder
    initContainers:
      - name: proxy
        image: registry.example/proxy
        restartPolicy: Always
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
indexers:
  ethereum: {family: evm, rpcURL: node-url, settings: {from-block: 24000000}}
  bitcoin:
    family: bitcoin
    rpcURL: node-url
    volumes: [{name: cookie, secret: {secretName: bitcoin-cookie}}]
    volumeMounts: [{name: cookie, mountPath: /cookie}]
  solana: {family: solana, rpcURL: node-url, resources: {limits: {memory: 2Gi}}}
  tron:
    family: tron
    rpcURL: node-url
    env: [{name: TEAM, value: nodes}]
    egress: [{to: [{ipBlock: {cidr: 192.0.2.7/32}}]}]
serviceMonitor: {enabled: true, labels: {release: prometheus}}
networkPolicy:
  enabled: true
  apiFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
