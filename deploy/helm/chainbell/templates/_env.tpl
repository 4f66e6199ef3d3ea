{{/*
The variables of one service or indexer. It takes a dict of root, name and service. Of two with one name the later
stays, since a server-side apply refuses both.
*/}}
{{- define "chainbell.env" -}}
{{- $all := concat (include "chainbell.ownEnv" . | fromYamlArray) (.service.env | default list) -}}
{{- $last := dict -}}
{{- range $i, $variable := $all }}{{ $_ := set $last $variable.name $i }}{{ end -}}
{{- range $i, $variable := $all }}
{{- if eq (get $last $variable.name) $i }}
{{- if hasKey $variable "value" }}{{ $_ := set $variable "value" (include "chainbell.text" $variable.value) }}{{ end }}
- {{ toJson $variable }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The variables that the chart sets itself. */}}
{{- define "chainbell.ownEnv" -}}
{{- $values := .root.Values -}}
{{- $secrets := dict "ENCRYPTION_KEY" $values.secret.encryptionKey "NATS_URL" $values.secret.natsURL -}}
{{- if has .name (list "api" "recorder") }}{{ $_ := set $secrets "DATABASE_URL" $values.secret.databaseURL }}{{ end -}}
{{- if .service.family -}}
  {{- /* An indexer is an outsider, so it gets none of the services' secrets. --reuse-values leaves out newer defaults. */ -}}
  {{- $secrets = dict "RPC_URL" .service.rpcURL "INGEST_KEY" ($values.secret.ingestKey | default "ingest-key") -}}
{{- end -}}
{{- range $variable, $key := $secrets }}
- name: CHAINBELL_{{ $variable }}
  valueFrom:
    secretKeyRef: {name: {{ required "secret.name is required" $values.secret.name | include "chainbell.text" | quote }}, key: {{ include "chainbell.text" $key | quote }}}
{{- end }}
- {name: CHAINBELL_OPS_LISTEN, value: ":9464"}
{{- if eq .name "api" }}
- {name: CHAINBELL_LISTEN, value: ":8080"}
{{- end }}
{{- if .service.family }}
- {name: CHAINBELL_API_URL, value: "http://{{ include "chainbell.name" .root }}-api:{{ $values.service.port }}"}
{{- else }}
- {name: CHAINBELL_REPLICAS, value: {{ $values.nats.replicas | quote }}}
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
{{- end }}
{{- with $values.authorities }}
{{- /* Go trusts every file in these directories, and the image's bundle of public authorities too. */}}
- {name: SSL_CERT_DIR, value: "{{ range $i, $_ := . }}{{ if $i }}:{{ end }}/etc/chainbell/authority-{{ $i }}{{ end }}"}
{{- end }}
{{- range $flag, $value := .service.settings }}
{{- if has $flag (list "encryption-key" "nats-url" "database-url" "replicas" "listen" "ops-listen" "rpc-url" "api-url" "ingest-key") }}
{{- fail (printf "settings.%s: the chart sets this flag itself; see secret, nats and indexers in values.yaml" $flag) }}
{{- end }}
- {name: CHAINBELL_{{ $flag | upper | replace "-" "_" }}, value: {{ include "chainbell.text" $value | quote }}}
{{- end }}
{{- with $values.otlp.endpoint }}
- {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
- {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: {{ quote $values.otlp.protocol }}}
{{- end }}
{{- with ((.service.resources).limits).memory }}
- {name: GOMEMLIMIT, value: {{ include "chainbell.memoryLimit" . }}}
{{- end }}
{{- end -}}
