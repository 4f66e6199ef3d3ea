{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- range $name, $service := include "chainbell.workloads" . | fromYaml }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "chainbell.name" $ }}-{{ $name }}
  labels:
    {{- include "chainbell.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "chainbell.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $name }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: ops}]
      from: {{ toJson $policy.metricsFrom }}
    {{- if eq $name "api" }}
    - ports: [{port: http}]
      from: {{ toJson $policy.apiFrom }}
    {{- range $indexer, $_ := $.Values.indexers }}
    - ports: [{port: http}]
      from: [{podSelector: {matchLabels: {{ set (include "chainbell.selector" $ | fromYaml) "app.kubernetes.io/component" (printf "index-%s" $indexer) | toJson }}}}]
    {{- end }}
    {{- end }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range ternary $service.egress $policy.egress (hasKey $service "family") }}
    - {{ toJson . }}
    {{- end }}
    {{- if $service.family }}
    - ports: [{port: 8080}]
      to: [{podSelector: {matchLabels: {{ set (include "chainbell.selector" $ | fromYaml) "app.kubernetes.io/component" "api" | toJson }}}}]
    {{- if $.Values.otlp.endpoint }}
    - ports: [{port: 4317}, {port: 4318}]
      to: [{podSelector: {}}]
    {{- end }}
    {{- end }}
    {{- if or $service.family (has $name (list "api" "dispatcher")) }}
    - to:
        - ipBlock: {cidr: 0.0.0.0/0, except: {{ toJson $policy.blockedIPv4 }}}
        - ipBlock: {cidr: "::/0", except: {{ toJson $policy.blockedIPv6 }}}
    {{- end }}
{{- end }}
{{- end }}
