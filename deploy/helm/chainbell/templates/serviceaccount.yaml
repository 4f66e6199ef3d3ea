{{- if (.Values.serviceAccount).create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "chainbell.serviceAccount" . | quote }}
  labels:
    {{- include "chainbell.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
{{- end }}
