{{/* The variables of one service. It takes a dict of root, name and service. */}}
{{- define "chainbell.env" -}}
{{- $values := .root.Values -}}
{{- $secrets := dict "ENCRYPTION_KEY" $values.secret.encryptionKey "NATS_URL" $values.secret.natsURL -}}
{{- if has .name (list "api" "recorder") }}{{ $_ := set $secrets "DATABASE_URL" $values.secret.databaseURL }}{{ end -}}
{{- range $variable, $key := $secrets }}
- name: CHAINBELL_{{ $variable }}
  valueFrom:
    secretKeyRef: {name: {{ required "secret.name is required" $values.secret.name | quote }}, key: {{ $key | quote }}}
{{- end }}
- {name: CHAINBELL_REPLICAS, value: {{ $values.nats.replicas | quote }}}
- {name: CHAINBELL_OPS_LISTEN, value: ":9464"}
{{- if eq .name "api" }}
- {name: CHAINBELL_LISTEN, value: ":8080"}
{{- end }}
{{- if $values.nats.credentialsSecret }}
- {name: CHAINBELL_NATS_CREDS, value: /etc/chainbell/nats-credentials/nats.creds}
{{- end }}
{{- if $values.nats.tlsSecret }}
- {name: CHAINBELL_NATS_TLS_CA, value: /etc/chainbell/nats-tls/ca.crt}
{{- if $values.nats.clientCertificate }}
- {name: CHAINBELL_NATS_TLS_CERT, value: /etc/chainbell/nats-tls/tls.crt}
- {name: CHAINBELL_NATS_TLS_KEY, value: /etc/chainbell/nats-tls/tls.key}
{{- end }}
{{- end }}
{{- range $flag, $value := $values.settings }}
{{- if has $flag (list "encryption-key" "nats-url" "database-url" "replicas" "listen" "ops-listen") }}
{{- fail (printf "settings.%s: the chart sets this flag itself; see secret and nats in values.yaml" $flag) }}
{{- end }}
- {name: CHAINBELL_{{ $flag | upper | replace "-" "_" }}, value: {{ include "chainbell.setting" $value | quote }}}
{{- end }}
{{- with $values.otlp.endpoint }}
- {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
- {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: {{ quote $values.otlp.protocol }}}
{{- end }}
{{- with ((.service.resources).limits).memory }}
- {name: GOMEMLIMIT, value: {{ include "chainbell.memoryLimit" . }}}
{{- end }}
{{- with $values.env }}
{{ toYaml . }}
{{- end }}
{{- end -}}
