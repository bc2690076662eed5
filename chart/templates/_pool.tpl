{{/* The shared shards as a pool: one Deployment, whose size the ring holds. */}}

{{/* shards.pool as JSON, or {} without a pool. `--reuse-values` may have left the defaults out. */}}
{{- define "shardfleet.pool" -}}
{{- $pool := .Values.shards.pool | default dict -}}
{{- toJson ($pool.enabled | default false | ternary $pool dict) -}}
{{- end }}

{{/* Not empty if each shared shard has a Deployment of its own. */}}
{{- define "shardfleet.hasSharedDeployments" -}}
{{- $pool := include "shardfleet.pool" . | fromJson -}}
{{- if and .Values.shards.shared (or (not $pool) $pool.keepDeployments) }}true{{ end -}}
{{- end }}

{{/* The schema of spec in the cluster's CRD of rings, as JSON, or {} if Helm cannot see one. */}}
{{- define "shardfleet.installedRingFields" -}}
{{- $crd := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "shardrings.shardfleet.io" -}}
{{- $version := dig "spec" "versions" (list dict) $crd | first -}}
{{- dig "schema" "openAPIV3Schema" "properties" "spec" "properties" dict $version | toJson -}}
{{- end }}

{{/*
The pool as it is in the cluster, as JSON: {hasRing, shards, retiring, asked, isScaled}. `asked` is
shards.shared at the last upgrade. `isScaled` says that another writer owns the size, so that a
server-side apply of a different one would end in a conflict.
*/}}
{{- define "shardfleet.livePool" -}}
{{- $ring := dict -}}
{{- if and .Release.IsUpgrade .Values.ring.enabled (.Capabilities.APIVersions.Has "shardfleet.io/v1alpha1/ShardRing") -}}
  {{- $ring = lookup "shardfleet.io/v1alpha1" "ShardRing" "" (include "shardfleet.ring" .) -}}
{{- end -}}
{{- $isApplied := false -}}
{{- $hasOtherWriter := false -}}
{{- range dig "metadata" "managedFields" list $ring -}}
  {{- $isApplied = or $isApplied (and (eq .operation "Apply") (not .subresource)) -}}
  {{- if and (eq .operation "Update") (hasKey (dig "fieldsV1" "f:spec" "f:pool" dict .) "f:shards") -}}
    {{- $hasOtherWriter = true -}}
  {{- end -}}
{{- end -}}
{{- toJson (dict
    "hasRing" (not (empty $ring))
    "shards" (dig "spec" "pool" "shards" 0 $ring)
    "retiring" (dig "status" "pool" "retiring" list $ring)
    "asked" (dig "metadata" "annotations" "shardfleet.io/shards" "" $ring)
    "isScaled" (and $isApplied $hasOtherWriter)) -}}
{{- end }}

{{/*
The ring's spec.pool. It leaves the size out whenever that is somebody else's to set: a copy of the
live one could be stale by the time that Helm writes it.
*/}}
{{- define "shardfleet.ringPool" -}}
{{- $pool := include "shardfleet.pool" . | fromJson -}}
{{- $live := include "shardfleet.livePool" . | fromJson -}}
{{- $shared := int .Values.shards.shared -}}
{{- $spec := pick $pool "spares" -}}
{{- $_ := set $spec "scaleTargetRef" (dict "apiVersion" "apps/v1" "kind" "Deployment" "name" (print (include "shardfleet.name" .) "-pool")) -}}
{{- if and $pool.autoscale (not $pool.keepDeployments) -}}
  {{- $_ := set $spec "autoscale" $pool.autoscale -}}
  {{- /* A fleet that becomes a pool starts with the shards that it has. */ -}}
  {{- if and $live.hasRing (not $live.shards) }}{{ $_ := set $spec "shards" $shared }}{{ end -}}
{{- else if not $live.isScaled -}}
  {{- $_ := set $spec "shards" $shared -}}
{{- else if and (ne (toString $shared) $live.asked) (ne $shared (int $live.shards)) -}}
  {{- fail (printf "the pool was scaled to %d outside Helm; first run: kubectl scale shardring %s --replicas %d" (int $live.shards) (include "shardfleet.ring" .) $shared) -}}
{{- end -}}
{{- toYaml $spec -}}
{{- end }}
