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

{{/* The name of a service's Deployment. It takes a dict of root and name. */}}
{{- define "chainbell.deployment" -}}
{{ include "chainbell.name" .root }}-{{ .name }}-f{{ .root.Chart.Annotations.format }}
{{- end -}}

{{- define "chainbell.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{- if and (not (kindIs "string" $tag)) (contains "e" (toJson $tag)) }}{{ fail "image.tag: put it in quotes, since YAML did not read it as text" }}{{ end -}}
{{ .Values.image.repository }}:{{ include "chainbell.text" $tag }}{{ with .Values.image.digest }}@{{ . }}{{ end }}
{{- end -}}

{{/* The services' account, or nothing for the namespace's default. --reuse-values leaves out newer defaults. */}}
{{- define "chainbell.serviceAccount" -}}
{{- $account := .Values.serviceAccount | default dict -}}
{{- if $account.name }}{{ $account.name }}{{ else if $account.create }}{{ include "chainbell.name" . }}{{ end -}}
{{- end -}}

{{/* Every service's values over the defaults and the global values, as YAML. */}}
{{- define "chainbell.services" -}}
{{- $all := dict -}}
{{- range $name := list "api" "producer" "dispatcher" "retry-scheduler" "recorder" -}}
  {{- $own := get $.Values.services $name | default dict -}}
  {{- $global := dict "settings" ($.Values.settings | default dict) "serviceAccountName" (include "chainbell.serviceAccount" $) -}}
  {{- $service := mergeOverwrite (deepCopy $global) (deepCopy $.Values.defaults) $own -}}
  {{- range $list := list "env" "envFrom" -}}
    {{- $_ := set $service $list (concat (get $.Values $list | default list) (get $own $list | default list)) -}}
  {{- end -}}
  {{- $scaling := $service.autoscaling -}}
  {{- if not $service.replicas -}}
    {{- $_ := set $scaling "mode" "none" -}}
  {{- else if and (eq $scaling.mode "keda") (has $name (list "api" "producer")) -}}
    {{- /* The API has no queue, and the producer's consumers are one for each chain. */ -}}
    {{- $_ := set $scaling "mode" "cpu" -}}
  {{- end -}}
  {{- if and (ne $scaling.mode "none") (gt (int $service.replicas) (int $scaling.maxReplicas)) -}}
    {{- fail (printf "the %s's replicas are more than its autoscaling.maxReplicas" $name) -}}
  {{- end -}}
  {{- $_ := set $all $name $service -}}
{{- end -}}
{{- toYaml $all -}}
{{- end -}}

{{/* The services, and the indexers as "index-<name>", as YAML. Only an indexer has a family. */}}
{{- define "chainbell.workloads" -}}
{{- $all := include "chainbell.services" . | fromYaml -}}
{{- $inherited := omit .Values.defaults "replicas" "volumes" "volumeMounts" "initContainers" -}}
{{- range $name, $own := .Values.indexers -}}
  {{- if contains "/" (toString $own.rpcURL) -}}
    {{- fail (printf "indexers.%s.rpcURL must name the key in the Secret that holds the node's URL" $name) -}}
  {{- end -}}
  {{- $_ := set $all (printf "index-%s" $name) (mergeOverwrite (dict "replicas" 1) (deepCopy $inherited) $own) -}}
{{- end -}}
{{- toYaml $all -}}
{{- end -}}

{{/* The Secrets and ConfigMaps that a pod mounts, as YAML: volumes by their directories under /etc/chainbell. */}}
{{- define "chainbell.files" -}}
{{- $files := dict -}}
{{- if not .service.family -}}
  {{- range $directory, $secret := dict "nats-credentials" .root.Values.nats.credentialsSecret "nats-tls" .root.Values.nats.tlsSecret -}}
    {{- if $secret }}{{ $_ := set $files $directory (dict "secret" (dict "secretName" (include "chainbell.text" $secret))) }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- range $i, $authority := .root.Values.authorities -}}
  {{- $directory := printf "authority-%d" $i -}}
  {{- if $authority.configMap -}}
    {{- $_ := set $files $directory (dict "configMap" (dict "name" (include "chainbell.text" $authority.configMap))) -}}
  {{- else -}}
    {{- $_ := set $files $directory (dict "secret" (dict "secretName" (include "chainbell.text" $authority.secret))) -}}
  {{- end -}}
{{- end -}}
{{- toYaml $files -}}
{{- end -}}

{{/* Nine tenths of a memory quantity, which leaves room for what the Go runtime doesn't count. */}}
{{- define "chainbell.memoryLimit" -}}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 -}}
{{- $text := toJson . | trimAll "\"" -}}
{{- $number := regexFind "^[0-9.]+" $text -}}
{{- $unit := get $units (trimPrefix $number $text) | required (printf "the memory limit %s must be in Mi, Gi, M or G" $text) -}}
{{- divf (mulf $number $unit 0.9) 1048576 | int }}MiB
{{- end -}}

{{/* A value as a flag or a name takes it. YAML makes every number a float, and toJson keeps 1000000 from becoming 1e+06. */}}
{{- define "chainbell.text" -}}
{{- if kindIs "slice" . }}{{ join "," . }}{{ else if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end -}}
{{- end -}}
