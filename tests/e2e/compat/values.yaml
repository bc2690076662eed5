# Something for nearly every value of the released chart. The test puts a namespace for TENANT.
image: {repository: example.com/shardfleet, tag: v1, pullPolicy: Always, pullSecrets: [{name: pull}]}
controllers:
  workspace: {concurrency: 4, workspace: {binary: tofu, passEnv: [HTTPS_PROXY]}}
  widget:
    for: {apiVersion: test.shardfleet.io/v1, resource: widgets}
    owns: [{apiVersion: v1, resource: configmaps, updateStrategy: InPlace}]
    hooks: {sync: {exec: [./hook]}}
files: {hook: "#!/bin/sh\necho {}\n"}
secrets: {namespaces: [default]}
tuning:
  maxConcurrentReconciles: 8
  maxReconcileRate: 2.5
  maxReconcilesPerTenant: 3
  debounce: 1s
  debounceMax: 5s
  kubeApiQps: 100
  kubeApiBurst: 200
  kubeApiBudgetScope: fleet
leaderElection: {leaseDuration: 30s, renewDeadline: 20s, retryPeriod: 4s}
log: {level: warn, format: text}
redis: {existingSecret: {name: redis, key: url}}
ring:
  failoverAfter: 5m
  labelKey: sharding.upbound.io/key
  shardsPerTenant: 2
  namespaceSelector: {matchLabels: {sharded: "true"}}
  shards: [{name: shard-0, weight: 2}]
shards:
  shared: 2
  dedicated:
  - name: acme
    tenants: [TENANT]
    resources: {limits: {memory: 4Gi}}
    serviceAccount: {annotations: {role: acme}}
  extraRules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
  standbys: 1
  shutdownSeconds: 600
  extraArgs: [--debounce=2s]
  env: [{name: HTTPS_PROXY, value: "http://proxy.invalid"}]
  volumes: [{name: extra, emptyDir: {}}]
  volumeMounts: [{name: extra, mountPath: /extra}]
  podAnnotations: {a: b}
  podLabels: {c: d}
  nodeSelector: {pool: infra}
  tolerations: [{key: infra, operator: Exists}]
  priorityClassName: system-cluster-critical
webhook: {replicas: 3, port: 10250, maxMovesPerSecond: 7}
monitoring:
  alerts: {starvedSeconds: 60, handoffSeconds: 60}
  dashboard: {enabled: true}
