image:
  repository: "" # required
  tag: "" # the default is the chart's appVersion
  digest: "" # takes the place of the tag
  pullPolicy: IfNotPresent
  pullSecrets: [] # names of Secrets

# Set one of `files`, `configMap` and `git.url`. A change goes live without a restart.
manifests:
  files: {} # file name: text
  configMap: "" # the name of a ConfigMap of your own
  git:
    url: ""
    ref: HEAD # a branch, tag or commit
    path: tool-manifests
    period: 30s
    image: "" # required with `url`: an image of kubernetes/git-sync, version 4
    # A Secret with `username` and `password` for an http(s) URL, or else `ssh` and `known_hosts`
    secret: ""
    resources:
      requests: {cpu: 10m, memory: 32Mi}
      limits: {memory: 256Mi}

# Policy documents that apply whatever the manifests say. Set `text` or `configMap`.
policy:
  text: ""
  configMap: ""
  key: policy.yaml # the key in that ConfigMap

# A Secret whose keys become files in /etc/toolgate/secrets, for `${file:…}`. It may be rotated.
secret: ""
# The variables that the manifests read, as in a container. A change restarts the pods.
env: []
envFrom: []

allowSensitive: [] # names for --allow-sensitive
publicUrl: ""
extraArgs: [] # further flags of `serve`, such as --audit-caller

tls:
  secret: "" # a Secret of the type kubernetes.io/tls. It may be renewed.

replicas: 1
redis:
  secret: "" # a Secret that holds the URL
  key: url
  # With `false`, several replicas may run without Redis. Each then counts rate limits by itself,
  # and a logout reaches only one of them.
  required: true

# Several replicas get a Secret with a random TOOLGATE_CURSOR_KEY, so that each reads the others' cursors.
# Turn it off, and set that variable yourself, if you render with `helm template` as Argo CD does.
createCursorKey: true

listenHost: 0.0.0.0 # or "[::]" in a cluster with IPv6
service:
  type: ClusterIP
  port: 8400
  annotations: {}

# The admin port, with the console, is on the pod's loopback address unless `metrics.enabled` is set.
metrics:
  enabled: false
  # These need `enabled`. Give each the labels that your Prometheus or Grafana selects.
  serviceMonitor: {enabled: false, labels: {}, interval: 30s}
  prometheusRule: {enabled: false, labels: {}}
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}

# Who may connect to each port, as the `from` lists of a NetworkPolicy. An empty list admits nobody.
networkPolicy:
  enabled: false
  callers: []
  scrapers: []

# The grace period is the sum of these two, plus the 20 s that toolgate may need to finish.
shutdown:
  delaySeconds: 5 # how long a stopping pod still accepts calls, while it is taken out of the Service
  longestTimeoutSeconds: 60 # at least the longest `timeout` in the manifests

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi} # above the sum of toolgate's default limits on memory

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

serviceAccountName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
extraVolumes: []
extraVolumeMounts: []
