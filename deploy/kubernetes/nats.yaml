# A three-node NATS with JetStream, for the chart in deploy/helm. It reads the Secret `nats`: see docs/kubernetes.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: nats
data:
  nats.conf: |
    server_name: $POD_NAME
    listen: "0.0.0.0:4222"
    http: "0.0.0.0:8222"
    lame_duck_grace_period: "10s"
    lame_duck_duration: "30s"

    jetstream {
      store_dir: "/data"
      max_file_store: 18GB
      max_memory_store: 256MB
      # Syncs before each acknowledgement. The server's default is every 2 minutes, all of which a power loss could take.
      sync_interval: always
    }

    cluster {
      name: chainbell
      listen: "0.0.0.0:6222"
      authorization { user: route, password: $QUOTED_ROUTE_PASSWORD }
      routes: $ROUTES
    }

    accounts {
      CHAINBELL {
        # Three copies of 16 GB. Chainbell reads this limit, and pauses ingest before the disks are full.
        jetstream { max_file: 48GB }
        users: [{ user: chainbell, password: $QUOTED_PASSWORD }]
      }
    }
---
apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  clusterIP: None
  # The servers must find one another before any is ready.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: nats}
  ports:
    - {name: client, port: 4222}
    - {name: cluster, port: 6222}
    - {name: monitor, port: 8222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  serviceName: nats
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: nats}
  template:
    metadata:
      labels: {app.kubernetes.io/name: nats}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: nats}
      containers:
        - name: nats
          image: nats:2.15.3-alpine
          args: [--config, /etc/nats/nats.conf]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: PASSWORD
              valueFrom: {secretKeyRef: {name: nats, key: password}}
            - name: ROUTE_PASSWORD
              valueFrom: {secretKeyRef: {name: nats, key: route-password}}
            # The server parses a variable as configuration, so a bare password that starts with a digit would be refused.
            - name: QUOTED_PASSWORD
              value: '"$(PASSWORD)"'
            - name: QUOTED_ROUTE_PASSWORD
              value: '"$(ROUTE_PASSWORD)"'
            - name: ROUTES
              value: >-
                ["nats://route:$(ROUTE_PASSWORD)@nats-0.nats:6222",
                "nats://route:$(ROUTE_PASSWORD)@nats-1.nats:6222",
                "nats://route:$(ROUTE_PASSWORD)@nats-2.nats:6222"]
            - name: GOMEMLIMIT
              value: 1800MiB
          ports:
            - {name: client, containerPort: 4222}
            - {name: cluster, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          # A rolling restart goes on only when this server's streams have caught up.
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            timeoutSeconds: 5
          lifecycle:
            preStop:
              # Hands over leadership and clients, then waits for the server to end.
              exec: {command: [sh, -c, "nats-server --signal ldm=1 && sleep 45"]}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/nats}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          configMap: {name: nats}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nats
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: nats}
