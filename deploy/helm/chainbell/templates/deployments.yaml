{{- range $name, $service := include "chainbell.services" . | fromYaml }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "chainbell.name" $ }}-{{ $name }}
  labels:
    {{- include "chainbell.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $name }}
spec:
  {{- if eq $service.autoscaling.mode "none" }}
  replicas: {{ $service.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "chainbell.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $name }}
  template:
    metadata:
      labels:
        {{- include "chainbell.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $name }}
        {{- with $service.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations: {{ toJson $service.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would add CHAINBELL_* variables of its own, named after the Services.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ $service.terminationGracePeriodSeconds }}
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      securityContext: {{ toJson $service.podSecurityContext }}
      nodeSelector: {{ toJson $service.nodeSelector }}
      tolerations: {{ toJson $service.tolerations }}
      affinity: {{ toJson $service.affinity }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "chainbell.selector" $ | nindent 14 }}
              app.kubernetes.io/component: {{ $name }}
      containers:
        - name: {{ $name }}
          image: "{{ $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [{{ $name }}]
          env:
            {{- include "chainbell.env" (dict "root" $ "name" $name "service" $service) | trim | nindent 12 }}
          ports:
            - {name: ops, containerPort: 9464}
            {{- if eq $name "api" }}
            - {name: http, containerPort: 8080}
            {{- end }}
          # /healthz answers before the broker does, so no startup probe is needed and an outage restarts nothing.
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 5
            timeoutSeconds: 3
          {{- if eq $name "api" }}
          lifecycle:
            # Requests keep arriving until every proxy has heard that the pod is going.
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          resources: {{ toJson $service.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- $mounted := dict "nats-credentials" $.Values.nats.credentialsSecret "nats-tls" $.Values.nats.tlsSecret }}
      {{- if values $mounted | compact }}
          volumeMounts:
            {{- range $volume, $secret := $mounted }}{{ if $secret }}
            - {name: {{ $volume }}, mountPath: /etc/chainbell/{{ $volume }}, readOnly: true}
            {{- end }}{{ end }}
      volumes:
        {{- range $volume, $secret := $mounted }}{{ if $secret }}
        - {name: {{ $volume }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}{{ end }}
      {{- end }}
{{- end }}
