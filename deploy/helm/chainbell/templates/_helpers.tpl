{{/* Short enough to leave room for "-retry-scheduler". */}}
{{- define "chainbell.name" -}}
{{- ternary .Release.Name (printf "%s-chainbell" .Release.Name) (contains "chainbell" .Release.Name) | trunc 47 | trimSuffix "-" -}}
{{- end -}}

{{- define "chainbell.selector" -}}
app.kubernetes.io/name: chainbell
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "chainbell.labels" -}}
{{ include "chainbell.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Every service's values over the defaults, as YAML. */}}
{{- define "chainbell.services" -}}
{{- $known := list "api" "producer" "dispatcher" "retry-scheduler" "recorder" -}}
{{- range $name, $_ := .Values.services -}}
  {{- if not (has $name $known) }}{{ fail (printf "services.%s: the services are %s" $name (join ", " $known)) }}{{ end -}}
{{- end -}}
{{- $all := dict -}}
{{- range $name := $known -}}
  {{- $service := mergeOverwrite (deepCopy $.Values.defaults) (get $.Values.services $name | default dict) -}}
  {{- $mode := $service.autoscaling.mode -}}
  {{- if not (has $mode (list "none" "cpu" "keda")) }}{{ fail (printf "autoscaling.mode of %s must be none, cpu or keda" $name) }}{{ end -}}
  {{- /* The API has no queue, and the producer's consumers are one for each chain. */ -}}
  {{- if and (eq $mode "keda") (has $name (list "api" "producer")) }}{{ $_ := set $service.autoscaling "mode" "cpu" }}{{ end -}}
  {{- $_ := set $all $name $service -}}
{{- end -}}
{{- toYaml $all -}}
{{- end -}}

{{/* Nine tenths of a memory quantity, which leaves room for what the Go runtime doesn't count. */}}
{{- define "chainbell.memoryLimit" -}}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 -}}
{{- $text := toJson . | trimAll "\"" -}}
{{- $number := regexFind "^[0-9.]+" $text -}}
{{- $unit := get $units (trimPrefix $number $text) | required (printf "the memory limit %s must be in Mi, Gi, M or G" $text) -}}
{{- divf (mulf $number $unit 0.9) 1048576 | int }}MiB
{{- end -}}

{{/* A setting as its flag takes it. toJson keeps 1000000 from becoming 1e+06. */}}
{{- define "chainbell.setting" -}}
{{- if kindIs "slice" . }}{{ join "," . }}{{ else if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end -}}
{{- end -}}
