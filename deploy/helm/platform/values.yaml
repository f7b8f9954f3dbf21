# Build the repository's Dockerfile, and push it to a registry of yours.
image:
  repository: ""
  tag: "" # by default the chart's appVersion
  pullSecrets: [] # their names

# They share nothing but `[audit] store`, which must be PostgreSQL, and `[host] state_key`.
replicas: 2

# The name of a ConfigMap with platform.toml and the files that it names. It is mounted at /etc/platform,
# and each replica reloads when it changes.
configMap: ""

# The name of a Secret. Each of its keys is a file: write "${file:/run/secrets/platform/KEY}".
secret: ""

# Set `tls.secret` or `ingress.host`. With both, tell the ingress's controller that its backend speaks HTTPS.
tls:
  # The name of a Secret of the type kubernetes.io/tls, with which the gate ends TLS itself. Write
  # `tls = { cert = "/run/tls/tls.crt", key = "/run/tls/tls.key" }` under `[host]`.
  secret: ""
ingress:
  host: "" # that of `[host] public_url`
  tlsSecret: "" # the certificate that the ingress serves
  className: ""
  annotations: {}
# For a mesh or a gateway that ends TLS, and is set up elsewhere.
tlsEndsElsewhere: false

service:
  type: ClusterIP
  annotations: {}

# Names the port for Prometheus. Write `metrics = "0.0.0.0:9464"` under `[telemetry]`.
metrics: false

# Above `shutdown_timeout` and the pause of 5 s before it, so that running calls finish and are recorded.
terminationGracePeriodSeconds: 90

env: [] # for variables that are no secrets
resources:
  requests: { cpu: 100m, memory: 128Mi }
  # Large messages and unread answers have budgets of about 700 MiB together.
  limits: { memory: 1Gi }
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
