{{- range $name, $service := include "chainbell.services" . | fromYaml }}
{{- if $service.maxUnavailable }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "chainbell.name" $ }}-{{ $name }}
  labels:
    {{- include "chainbell.labels" $ | nindent 4 }}
spec:
  maxUnavailable: {{ $service.maxUnavailable }}
  # No pod is ready while the broker is away, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "chainbell.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $name }}
{{- end }}
{{- end }}
