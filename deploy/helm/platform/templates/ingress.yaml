{{- with .Values.ingress }}
{{- if .host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "platform.metadata" $ | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if not $.Values.tlsEndsElsewhere }}
  tls:
    - hosts: [{{ quote .host }}]
      secretName: {{ required "set ingress.tlsSecret, or else tlsEndsElsewhere" .tlsSecret | quote }}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ $.Release.Name | quote }}
                port: { name: mcp }
{{- end }}
{{- end }}
