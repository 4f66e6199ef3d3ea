{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "chainbell.name" . }}-metrics
  labels:
    {{- include "chainbell.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  # A pod that has lost the broker isn't ready, and its metrics are what say so.
  publishNotReadyAddresses: true
  selector:
    {{- include "chainbell.selector" . | nindent 4 }}
  ports:
    - {name: ops, port: 9464, targetPort: ops}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "chainbell.name" . }}
  labels: {{ merge (include "chainbell.labels" . | fromYaml) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels:
      {{- include "chainbell.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: ops
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
{{- with .Values.prometheusRule.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "chainbell.name" $ }}
  labels: {{ merge (include "chainbell.labels" $ | fromYaml) $.Values.prometheusRule.labels | toJson }}
spec:
  {{- nindent 2 . }}
{{- end }}
