apiVersion: v1
kind: Service
metadata:
  name: {{ include "chainbell.name" . }}-api
  labels:
    {{- include "chainbell.labels" . | nindent 4 }}
    app.kubernetes.io/component: api
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "chainbell.selector" . | nindent 4 }}
    app.kubernetes.io/component: api
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
