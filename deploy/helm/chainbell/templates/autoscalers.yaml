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
  minReplicaCount: {{ $service.replicas }}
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
    {{- if eq $name "dispatcher" }}
    # Parked deliveries are in no queue. Any dispatcher gives the whole installation's figure.
    - type: metrics-api
      metadata:
        url: http://{{ include "chainbell.name" $ }}-dispatcher.{{ $.Release.Namespace }}.svc:9464/metrics
        format: prometheus
        valueLocation: chainbell_scalable_backlog
        targetValue: {{ $service.autoscaling.parked | default 200 | int | quote }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "chainbell.name" $ }}-dispatcher
  labels:
    {{- include "chainbell.labels" $ | nindent 4 }}
    app.kubernetes.io/component: dispatcher
spec:
  selector:
    {{- include "chainbell.selector" $ | nindent 4 }}
    app.kubernetes.io/component: dispatcher
  ports:
    - {name: ops, port: 9464, targetPort: ops}
    {{- end }}
{{- end }}
{{- end }}
