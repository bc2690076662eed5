{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
{{- /* The Prometheus Operator names a PodMonitor's job NAMESPACE/NAME. */}}
{{- $job := printf `{job="%s/%s-pods"}` $.Release.Namespace (include "shardfleet.name" $) }}
{{- $leaderless := replace "}" `, state=~"Stopping|Waiting"}` $job }}
{{- $ready := replace "}" `, condition="Ready"}` $job }}
{{- $degraded := replace "}" `, condition="Degraded"}` $job }}
{{- $blind := replace "}" `, condition="Assigned", reason="CannotList"}` $job }}
{{- $scaled := replace "}" `, condition="Scaled"}` $job }}
{{- $held := replace "}" `, state="held"}` $job }}
{{- $failing := replace "}" `, state="failing"}` $job }}
{{- $drifted := replace "}" `, state="drifted"}` $job }}
{{- $waiting := replace "}" `, state=~"awaiting_approval|waiting|cancelled"}` $job }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "shardfleet.labelledMetadata" (list $ "alerts" .labels) | nindent 2 }}
spec:
  groups:
  - name: shardfleet
    rules:
    - alert: ShardfleetObjectsWithoutShard
      expr: max by (ring) (shardfleet_stray_objects{{ $job }}) > 0
      for: 10m
      labels: {severity: critical}
      annotations:
        summary: {{ `Ring {{ $labels.ring }} has objects that no shard reconciles.` }}
        description: Run shardfleet status to see which, and why.
        runbook: docs/troubleshooting.md#an-object-is-not-reconciled
    - alert: ShardfleetObjectsUncounted
      expr: 1 - max by (ring) (shardfleet_ring_condition{{ $blind }}) > 0
      for: 10m
      labels: {severity: critical}
      annotations:
        summary: {{ `The webhook cannot list the objects of ring {{ $labels.ring }}.` }}
        description: It can neither move them nor count those that have no shard. See the ring's Assigned condition.
        runbook: docs/troubleshooting.md#the-ring-is-not-ready
    - alert: ShardfleetShardWithoutLeader
      expr: max by (ring) (shardfleet_ring_shards{{ $leaderless }}) > 0
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: {{ `A shard of ring {{ $labels.ring }} is stopping or waiting, and has no successor.` }}
        description: Its objects are not reconciled. Run shardfleet status, and see why no other replica starts.
        runbook: docs/troubleshooting.md#an-object-is-not-reconciled
    - alert: ShardfleetRingNotReady
      expr: 1 - max by (ring) (shardfleet_ring_condition{{ $ready }}) > 0
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: {{ `Ring {{ $labels.ring }} is not ready.` }}
        description: Admission does not answer, no shard is live, or the ring is refused. Run shardfleet status.
        runbook: docs/troubleshooting.md#the-ring-is-not-ready
    - alert: ShardfleetRingDegraded
      expr: max by (ring) (shardfleet_ring_condition{{ $degraded }}) > 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: {{ `Objects of ring {{ $labels.ring }} are not getting where they belong.` }}
        description: A handoff was given up or is overdue, a move fails, or a tenant is split. Run shardfleet status.
        runbook: docs/troubleshooting.md#objects-do-not-move
    {{- if $.Values.ring.enabled }}
    - alert: ShardfleetRebalancerAbsent
      expr: max(absent(shardfleet_ring_condition{{ $job }}) or vector(0)) > 0
      for: 10m
      labels: {severity: critical}
      annotations:
        summary: No webhook is leading.
        description: Nothing is placed or failed over, and the ring's other alerts cannot fire. See the webhook's pods.
        runbook: docs/troubleshooting.md#the-ring-is-not-ready
    {{- end }}
    - alert: ShardfleetPoolNotScaled
      expr: 1 - max by (ring) (shardfleet_ring_condition{{ $scaled }}) > 0
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: {{ `The pool of ring {{ $labels.ring }} cannot reach its size.` }}
        description: A shard has no pod to lead it, or the Deployment cannot be scaled. See the ring's Scaled condition.
        runbook: docs/troubleshooting.md#the-pool-does-not-reach-its-size
    - alert: ShardfleetPoolTooSmall
      expr: >-
        max by (ring) (shardfleet_pool_wanted_shards{{ $job }} - shardfleet_pool_shards{{ $job }}) > 0
        and on () max(shardfleet_worker_wait_seconds{{ $job }}) > {{ .lateSeconds | default 60 | int }}
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: {{ `Work is late, and the pool of ring {{ $labels.ring }} wants more shards than it may have.` }}
        description: Raise the autoscaler's maximum, or scale the ring.
        runbook: docs/troubleshooting.md#the-pool-does-not-reach-its-size
    - alert: ShardfleetHandoffStuck
      expr: max by (ring, shard) (shardfleet_handoff_oldest_seconds{{ $job }}) > {{ int .handoffSeconds }}
      for: 1m
      labels: {severity: warning}
      annotations:
        summary: {{ `Shard {{ $labels.shard }} of ring {{ $labels.ring }} is not handing an object over.` }}
        description: A handoff waits for the running reconcile. Run shardfleet status, then shardfleet explain.
        runbook: docs/troubleshooting.md#objects-do-not-move
    - alert: ShardfleetTenantStarved
      expr: max by (controller, tenant) (shardfleet_tenant_oldest_wait_seconds{{ $job }}) > {{ int .starvedSeconds }}
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: {{ `Tenant {{ $labels.tenant }} waits too long for controller {{ $labels.controller }}.` }}
        description: Add workers or shards, or give the tenant a dedicated shard.
        runbook: docs/troubleshooting.md#work-is-slow
    - alert: ShardfleetWorkspacesHeld
      expr: sum by (controller) (shardfleet_workspaces{{ $held }}) > 0
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: {{ `Controller {{ $labels.controller }} has Workspaces that are held, set aside or unable to save their state.` }}
        description: Resources may exist that no stored state knows. Run kubectl get workspaces -A -o wide.
        runbook: docs/troubleshooting.md#a-workspace-is-held
    - alert: ShardfleetWorkspacesFailing
      expr: sum by (controller) (shardfleet_workspaces{{ $failing }}) > 0
      for: 30m
      labels: {severity: warning}
      annotations:
        summary: {{ `Controller {{ $labels.controller }} has Workspaces that keep failing.` }}
        description: Run kubectl get workspaces -A, then shardfleet workspace logs.
        runbook: docs/troubleshooting.md#a-workspace-is-not-synced
    - alert: ShardfleetWorkspacesDrifted
      expr: sum by (controller) (shardfleet_workspaces{{ $drifted }}) > 0
      for: 30m
      labels: {severity: warning}
      annotations:
        summary: {{ `Controller {{ $labels.controller }} has Workspaces that differ from their resources.` }}
        description: PlanOnly mends nothing. Run kubectl get workspaces -A, then shardfleet workspace plan.
        runbook: docs/troubleshooting.md#a-workspace-is-not-synced
    - alert: ShardfleetWorkspacesWaiting
      expr: sum by (controller, state) (shardfleet_workspaces{{ $waiting }}) > 0
      for: 4h
      labels: {severity: info}
      annotations:
        summary: {{ `Controller {{ $labels.controller }} has Workspaces that wait ({{ $labels.state }}).` }}
        description: Each needs an approval, a dependency or a resume. Run kubectl get workspaces -A -o wide.
        runbook: docs/troubleshooting.md#a-workspace-is-not-synced
    - alert: ShardfleetBudgetDegraded
      expr: max(shardfleet_budget_degraded{{ $job }}) > 0
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: Shards cannot reach Redis.
        description: Each keeps to an equal part of the API budget, and cannot borrow from idle ones.
        runbook: docs/troubleshooting.md#work-is-slow
{{- end }}
{{- end }}
