{{- define "platform.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "platform.metadata" -}}
name: {{ .Release.Name | quote }}
labels:
  {{- include "platform.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "platform.scheme" -}}
{{ if .Values.tls.secret }}https{{ else }}http{{ end }}
{{- end }}

{{/* The kubelet names the pod by its address, which the gate answers to. */}}
{{- define "platform.probe" -}}
httpGet:
  path: {{ .path }}
  port: mcp
  scheme: {{ include "platform.scheme" .root | upper }}
timeoutSeconds: 5
{{- end }}
