# Leave a setting empty to get the program's own default. docs/operations.md has examples.

image:
  # scripts/package builds it. The Workspace controller needs the Dockerfile's default target.
  repository: shardfleet
  tag: ""  # default: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# The controllers to run, by name. An entry takes the keys of a controller in the --config file,
# and also `enabled`. The ring's resources and all RBAC rules are derived from this.
controllers:
  workspace:
    enabled: true
    for: {apiVersion: shardfleet.io/v1alpha1, resource: workspaces}
    concurrency: 0  # 0 inherits tuning.maxConcurrentReconciles
    workspace: {binary: tofu}  # with `executor: Pod` each run is a pod; see docs/workspace-pods.md

# Serves the kinds of Crossplane's provider-terraform and provider-opentofu, with the settings of
# controllers.workspace. docs/guides/move-from-provider-terraform.md has the steps of a takeover.
crossplane:
  enabled: false
  # Of tf.upbound.io, tf.m.upbound.io, opentofu.upbound.io and opentofu.m.upbound.io. By default,
  # those that the cluster has or, with installCRDs, all.
  groups: []
  installCRDs: false  # for a cluster that has no such provider
  protectCRDs: true  # refuse their deletion, which uninstalling the provider would bring about
  secretsEverywhere: true  # as the provider has them; otherwise only in secrets.namespaces
  stateNamespace: ""  # for the Secrets of cluster-scoped Workspaces; default: the release's
  providerNamespace: ""  # where to look for a running provider; default: everywhere

# Metacontroller's manifests to run, by any name: each an object, or a file's text from --set-file.
# The ring's resources and the RBAC rules are derived from these too.
manifests: {}

# The resources that customize hooks ask for, each as {apiVersion, resource}.
related: []

# Containers that serve hooks, by name. An entry takes a container's keys, and has `files` in /hooks.
hookServers: {}
#  blog:
#    runAs: Sidecar  # in each shard's pod, at 127.0.0.1; or Service, at http://blog.NAMESPACE
#    port: 8080  # where it listens; for a Service, as is `replicas`
#    image: python:3.13-slim
#    command: [python, /hooks/sync.py]

# Executable files to put beside the config file, by name: hooks, for one.
files: {}

# Where the shared shards may read and write Secrets. A Workspace keeps its state in them, so it
# works only in these namespaces, and in those that you grant later. A missing one is created.
secrets:
  namespaces: [default]
  everywhere: false

# Each is the `shardfleet run` flag of the same name. docs/tuning.md says when to set which.
tuning:
  maxConcurrentReconciles:
  maxReconcileRate:
  maxReconcilesPerTenant:
  debounce:
  debounceMax:
  kubeApiQps:
  kubeApiBurst:
  kubeApiBudgetScope:

leaderElection:
  leaseDuration:
  renewDeadline:
  retryPeriod:

# Gives the fleet's Leases a priority of their own at a busy API server.
flowSchema:
  enabled: false
  priorityLevel: leader-election  # an existing PriorityLevelConfiguration
  matchingPrecedence: 250

log:
  level:
  format: json

# An existing Redis or Valkey, for tuning.kubeApiBudgetScope=fleet. A URL with a password belongs
# in a Secret.
redis:
  url: ""
  existingSecret: {name: "", key: url}

# The ShardRing. docs/rings.md describes each field.
ring:
  enabled: true
  name: ""  # default: the release's name
  failoverAfter: 2m  # outlasts a pod's restart or its move to another node
  balance:  # Load evens out what objects cost; by default, Hash evens out their number
  labelKey:
  tenantLabel:
  shardsPerTenant:
  namespaceSelector:
  objectSelector:
  protocol:
  unshardedLeases:
  resources: []  # beside those of `controllers`
  shards: []  # weights of the shared shards, or shards that this chart does not run

shards:
  shared: 3  # named shard-0, shard-1, ...
  # Runs the shared shards as one Deployment, in place of one each. docs/pool-chart.md has the steps.
  pool:
    enabled: false
    spares: 1  # pods that wait to take over any shard, in place of `standbys`
    autoscale: {}  # {min: 2, max: 10, targetWait: 5s}; the pool then chooses its own size
    keepDeployments: false  # run both, on the way to a pool or back
  # Each entry has a `name` and `tenants`. It may set `namespaces` (default: its tenants),
  # `tuning`, and any of the settings from `standbys` down, which it otherwise inherits; the
  # service account is never inherited.
  dedicated: []
  # - name: acme
  #   tenants: [acme]
  #   resources: {limits: {memory: 4Gi}}
  #   serviceAccount: {annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::1:role/acme"}}

  namespaces: []  # watch, and have rights in, only these
  command: []  # a program built on the C library, in place of `shardfleet run`
  extraRules: []  # RBAC rules for what reconcilers do beside for, owns and watches

  standbys: 0
  shutdownSeconds: 1200  # how long a stopping pod lets its reconciles finish
  serviceAccount: {create: true, name: "", annotations: {}}
  resources:
    requests: {cpu: 100m, memory: 256Mi, ephemeral-storage: 2Gi}
    limits: {memory: 2Gi, ephemeral-storage: 20Gi}  # a pod that passes the second is evicted
  sidecars: []  # containers that start before the shard, and stop after it
  extraArgs: []
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

webhook:
  # It serves this release's ring alone, or every ring in the cluster if ring.enabled is false.
  replicas: 2
  port: 9443
  metricsPort: 8080
  probePort: 8081
  hostNetwork: false  # where the API server cannot reach pods; each node then has one replica at most
  maxMovesPerSecond:
  certManager:
    enabled: false  # otherwise the webhook makes and renews its own certificates
    issuerRef: {}  # default: a CA of the release's own
  extraRules: []  # RBAC rules for the resources and Leases of rings made outside the chart
  resources:
    requests: {cpu: 20m, memory: 32Mi, ephemeral-storage: 64Mi}
    limits: {memory: 256Mi, ephemeral-storage: 1Gi}
  extraArgs: []
  env: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# docs/security.md says what the policies allow.
networkPolicy:
  enabled: false
  metricsFrom: []  # the peers that may read metrics; default: any
  egress: []  # rules for the shards; default: DNS, ports 443 and 6443, and the internet
  extraEgress: []  # beside those: Redis, a database, a private git server

# Both meet the restricted Pod Security profile. On OpenShift, set the three ids to null.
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

monitoring:
  # These two need the Prometheus Operator. `labels` are for its selectors.
  podMonitor: {enabled: false, interval: 30s, labels: {}}
  alerts: {enabled: false, labels: {}, starvedSeconds: 900, handoffSeconds: 1800, lateSeconds: 60}
  # A ConfigMap for Grafana's sidecar.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}
