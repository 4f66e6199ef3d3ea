{{- /* Each service's queues, as stream/consumer. */}}
{{- $queues := dict
  "dispatcher" (list "NOTIFICATIONS/dispatcher-first" "RETRIES/dispatcher")
  "retry-scheduler" (list "OUTCOMES/retry-scheduler")
  "recorder" (list "NOTIFICATIONS/recorder-batches" "OUTCOMES/recorder") }}
{{- range $name, $service := include "chainbell.services" . | fromYaml }}
{{- $deployment := include "chainbell.deployment" (dict "root" $ "name" $name) }}
{{- if eq $service.autoscaling.mode "cpu" }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "chainbell.name" $ }}-{{ $name }}
  labels:
    {{- include "chainbell.labels" $ | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $deployment }}}
  minReplicas: {{ $service.replicas }}
  maxReplicas: {{ $service.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $service.autoscaling.cpuPercent }}}
{{- else if eq $service.autoscaling.mode "keda" }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "chainbell.name" $ }}-{{ $name }}
  labels:
    {{- include "chainbell.labels" $ | nindent 4 }}
spec:
  scaleTargetRef: {name: {{ $deployment }}}
  # Never zero: claims and expiry are work that no shared queue shows.
  minReplicaCount: {{ max 1 $service.replicas }}
  maxReplicaCount: {{ $service.autoscaling.maxReplicas }}
  triggers:
    {{- range get $queues $name }}
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: {{ $.Values.keda.natsMonitoring | replace "{namespace}" $.Release.Namespace | quote }}
        useHttps: {{ quote $.Values.keda.useHTTPS }}
        account: {{ quote $.Values.keda.account }}
        stream: CHAINBELL_{{ dir . }}
        consumer: {{ base . }}
        lagThreshold: {{ int $service.autoscaling.lag | quote }}
    {{- end }}
{{- end }}
{{- end }}
