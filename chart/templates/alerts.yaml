{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
{{- /* The Prometheus Operator names a PodMonitor's job NAMESPACE/NAME. */}}
{{- $job := printf `{job="%s/%s-pods"}` $.Release.Namespace (include "shardfleet.name" $) }}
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
    - alert: ShardfleetHandoffStuck
      expr: max by (ring, shard) (shardfleet_handoff_oldest_seconds{{ $job }}) > {{ int .handoffSeconds }}
      for: 1m
      labels: {severity: warning}
      annotations:
        summary: {{ `Shard {{ $labels.shard }} of ring {{ $labels.ring }} is not handing an object over.` }}
        description: A handoff waits for the running reconcile. Run shardfleet status, then shardfleet explain.
    - alert: ShardfleetTenantStarved
      expr: max by (controller, tenant) (shardfleet_tenant_oldest_wait_seconds{{ $job }}) > {{ int .starvedSeconds }}
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: {{ `Tenant {{ $labels.tenant }} waits too long for controller {{ $labels.controller }}.` }}
        description: Add workers or shards, or give the tenant a dedicated shard.
    - alert: ShardfleetBudgetDegraded
      expr: max(shardfleet_budget_degraded{{ $job }}) > 0
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: Shards cannot reach Redis.
        description: Each keeps to an equal part of the API budget, and cannot borrow from idle ones.
{{- end }}
{{- end }}
