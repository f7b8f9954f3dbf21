apiVersion: v1
kind: Service
metadata:
  {{- include "platform.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "platform.selector" . | nindent 4 }}
  # Not the port for metrics, which asks for no credential.
  ports:
    - name: mcp
      port: {{ if .Values.tls.secret }}443{{ else }}80{{ end }}
      targetPort: mcp
      appProtocol: {{ include "platform.scheme" . }}
