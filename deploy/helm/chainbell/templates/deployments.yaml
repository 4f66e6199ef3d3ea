{{- /*
A replica of a new format isn't ready until the old ones have stopped, and a rolling update keeps those until it is.
So a service's Deployment is named after the format: an upgrade that crosses one deletes the old Deployments.
*/}}
{{- range $name, $service := include "chainbell.workloads" . | fromYaml }}
{{- $context := dict "root" $ "name" $name "service" $service }}
{{- $files := include "chainbell.files" $context | fromYaml }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ if $service.family }}{{ include "chainbell.name" $ }}-{{ $name }}{{ else }}{{ include "chainbell.deployment" $context }}{{ end }}
  labels:
    {{- include "chainbell.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $name }}
spec:
  {{- if $service.family }}
  # An indexer resumes from the API's tip, so a pause loses nothing, and a second one would only repeat its work.
  replicas: {{ $service.replicas }}
  strategy: {type: Recreate}
  {{- else }}
  {{- if eq $service.autoscaling.mode "none" }}
  replicas: {{ $service.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "chainbell.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $name }}
  template:
    metadata:
      labels:
        {{- include "chainbell.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $name }}
        {{- range $label, $value := $service.podLabels }}
        {{ quote $label }}: {{ include "chainbell.text" $value | quote }}
        {{- end }}
      annotations: {{ toJson $service.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      {{- with $service.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      {{- with $service.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      # Kubernetes would add CHAINBELL_* variables of its own, named after the Services.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ $service.terminationGracePeriodSeconds }}
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      securityContext: {{ toJson $service.podSecurityContext }}
      nodeSelector: {{ toJson $service.nodeSelector }}
      tolerations: {{ toJson $service.tolerations }}
      affinity: {{ toJson $service.affinity }}
      topologySpreadConstraints:
        {{- $ownPods := set (include "chainbell.selector" $ | fromYaml) "app.kubernetes.io/component" $name }}
        {{- $overNodes := dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" }}
        {{- range $service.topologySpreadConstraints | default (list $overNodes) }}
        - {{ set . "labelSelector" (.labelSelector | default (dict "matchLabels" $ownPods)) | toJson }}
        {{- end }}
      {{- with $service.initContainers }}
      initContainers: {{ toJson . }}
      {{- end }}
      containers:
        - name: {{ $name }}
          image: {{ include "chainbell.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [{{ with $service.family }}index, {{ . }}{{ else }}{{ $name }}{{ end }}]
          env:
            {{- include "chainbell.env" $context | trim | nindent 12 }}
          {{- with $service.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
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
          {{- $restricted := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
          securityContext: {{ mergeOverwrite $restricted ($service.securityContext | default dict) | toJson }}
          volumeMounts:
            # The root is read-only, and a large upload needs somewhere to wait.
            - {name: temporary, mountPath: /tmp}
            {{- range $directory, $_ := $files }}
            - {name: {{ $directory }}, mountPath: /etc/chainbell/{{ $directory }}, readOnly: true}
            {{- end }}
            {{- range $service.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: temporary, emptyDir: {}}
        {{- range $directory, $source := $files }}
        - {{ set $source "name" $directory | toJson }}
        {{- end }}
        {{- range $service.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
