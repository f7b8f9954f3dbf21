{{- if not (or .Values.tls.secret .Values.ingress.host .Values.tlsEndsElsewhere) }}
{{- fail "callers' credentials would travel in plain text: set tls.secret or ingress.host, or else tlsEndsElsewhere" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "platform.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "platform.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "platform.selector" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      # A command or a server that the gate starts could read that token.
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: platform
          image: "{{ required "set image.repository to where you have pushed the image" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args: [serve, --config, /etc/platform/platform.toml, --listen, "0.0.0.0:8080", --watch]
          env: {{ toJson .Values.env }}
          ports:
            - { name: mcp, containerPort: 8080 }
            {{- if .Values.metrics }}
            - { name: metrics, containerPort: 9464 }
            {{- end }}
          startupProbe:
            {{- include "platform.probe" (dict "root" . "path" "/health/live") | nindent 12 }}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            {{- include "platform.probe" (dict "root" . "path" "/health/live") | nindent 12 }}
          readinessProbe:
            {{- include "platform.probe" (dict "root" . "path" "/health/ready") | nindent 12 }}
            periodSeconds: 5
          # The port closes at SIGTERM, so the Service must have dropped this pod by then.
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources: {{ toJson .Values.resources }}
          # Whole folders: a file that is mounted with `subPath` is never updated.
          volumeMounts:
            - { name: config, mountPath: /etc/platform, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            {{- if .Values.secret }}
            - { name: secrets, mountPath: /run/secrets/platform, readOnly: true }
            {{- end }}
            {{- if .Values.tls.secret }}
            - { name: tls, mountPath: /run/tls, readOnly: true }
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ required "set configMap to the name of the ConfigMap that has platform.toml" .Values.configMap | quote }}
        # For the private folders of commands and servers.
        - name: tmp
          emptyDir: {}
        {{- with .Values.secret }}
        - name: secrets
          secret: { secretName: {{ quote . }}, defaultMode: 288 } # 0440
        {{- end }}
        {{- with .Values.tls.secret }}
        - name: tls
          secret: { secretName: {{ quote . }}, defaultMode: 288 }
        {{- end }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
