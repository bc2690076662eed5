{{- /* Mistakes that span several values, which values.schema.json cannot see. */}}
{{- $shards := include "shardfleet.shards" . | fromJsonArray }}
{{- $resources := include "shardfleet.ringResources" . | fromJsonArray }}

{{- if not .Values.image.repository }}
  {{- fail "image.repository is empty; set it to the name of the image that scripts/package built" }}
{{- end }}
{{- if and $shards (not (include "shardfleet.allControllers" . | fromJsonArray)) }}
  {{- fail "the shards have no controller to run; enable one in controllers, or set shards.shared=0" }}
{{- end }}
{{- if and .Values.ring.enabled (not $resources) }}
  {{- fail "the ring has no resources; set controllers or ring.resources, or set ring.enabled=false" }}
{{- end }}
{{- if and $shards (ne (.Values.ring.protocol | default "Native") "Native") }}
  {{- fail "the chart's shards speak only ring.protocol=Native; set shards.shared=0" }}
{{- end }}

{{- /* Helm does not upgrade CRDs, and the API server may drop a field that it does not know. */}}
{{- $pool := include "shardfleet.pool" . | fromJson }}
{{- range $field, $value := dict "pool" $pool "balance" .Values.ring.balance }}
  {{- if and $value $.Values.ring.enabled }}
    {{- $known := include "shardfleet.installedRingFields" $ | fromJson }}
    {{- if and $known (not (hasKey $known $field)) }}
      {{- fail (printf "the cluster's ShardRing CRD is older than this chart, and has no spec.%s; first run: kubectl apply --server-side --force-conflicts -f CHART/crds/" $field) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- $shared := int .Values.shards.shared }}
{{- if $pool }}
  {{- if not .Values.ring.enabled }}
    {{- fail "a pool's size is kept in the chart's ring; set ring.enabled=true, or shards.pool.enabled=false" }}
  {{- else if or (lt $shared 1) (gt $shared 1000) }}
    {{- fail "a pool has 1 to 1000 shards; set shards.shared" }}
  {{- end }}
  {{- with $pool.autoscale }}
    {{- if not .max }}
      {{- fail "shards.pool.autoscale needs max, the most shards that it may run" }}
    {{- else if gt (int .min) (int .max) }}
      {{- fail "shards.pool.autoscale: min is more than max" }}
    {{- end }}
  {{- end }}
  {{- range .Values.shards.dedicated }}
    {{- if regexMatch "^shard-[0-9]+$" .name }}
      {{- fail (printf "shards.dedicated: the name %s is taken by the pool; choose another" .name) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* On the way to or from a pool, a shard with no Deployment would be left with no leader. */}}
{{- if include "shardfleet.hasSharedDeployments" . }}
  {{- $live := include "shardfleet.livePool" . | fromJson }}
  {{- $ring := include "shardfleet.ring" . }}
  {{- if and $live.shards (ne (int $live.shards) $shared) (or $live.asked $live.isScaled) }}
    {{- fail (printf "the pool has %d shards, and shards.shared gives Deployments to %d; set shards.shared=%d, or first run: kubectl scale shardring %s --replicas %d" (int $live.shards) $shared (int $live.shards) $ring $shared) }}
  {{- else if and $live.asked $live.retiring }}
    {{- fail (printf "the pool is still emptying %s; wait until `shardfleet status %s` shows that it has ended" (join ", " $live.retiring) $ring) }}
  {{- end }}
{{- end }}

{{- range $name, $controller := .Values.controllers }}
  {{- $settings := dig "workspace" dict ($controller | default dict) | default dict }}
  {{- $inPods := eq (dig "executor" "" $settings) "Pod" }}
  {{- if and $inPods $settings.passEnv }}
    {{- fail (printf "controllers.%s.workspace.passEnv does not reach a pod; set it to [], and give the variables in runner.podTemplate" $name) }}
  {{- else if and (not $inPods) $settings.runner }}
    {{- fail (printf "controllers.%s.workspace.runner needs executor: Pod; set that, or leave runner out" $name) }}
  {{- end }}
{{- end }}

{{- $taken := list "webhook" "shared" "grant-keeper" }}
{{- range $shards }}
  {{- if has .name $taken }}
    {{- fail (printf "shards.dedicated: the name %s is taken; choose another" .name) }}
  {{- end }}
  {{- $taken = append $taken .name }}
  {{- if not (or (dig "create" true .serviceAccount) .serviceAccount.name) }}
    {{- fail (printf "shard %s: serviceAccount.create is false; set serviceAccount.name" .name) }}
  {{- end }}
{{- end }}

{{- range $resources }}
  {{- range append (.owns | default list) . }}
    {{- if and (not .group) (eq .resource "secrets") (not $.Values.secrets.everywhere) }}
      {{- fail "the ring moves Secrets, so the webhook must list them all; set secrets.everywhere=true" }}
    {{- end }}
  {{- end }}
{{- end }}

{{- if and .Values.monitoring.alerts.enabled (not .Values.monitoring.podMonitor.enabled) }}
  {{- fail "the alerts read the PodMonitor's job; set monitoring.podMonitor.enabled=true" }}
{{- end }}
