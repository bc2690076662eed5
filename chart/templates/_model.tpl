{{/* What the values mean, worked out once. A template can only return text, so each returns JSON. */}}

{{/* The enabled controllers, as the config file lists them. */}}
{{- define "shardfleet.controllers" -}}
{{- $controllers := list -}}
{{- range $name, $controller := .Values.controllers -}}
  {{- if and $controller (dig "enabled" true $controller) -}}
    {{- $controllers = append $controllers (set (omit $controller "enabled") "name" $name) -}}
  {{- end -}}
{{- end -}}
{{- $all := list -}}
{{- range concat $controllers (include "shardfleet.crossplaneControllers" . | fromJsonArray) -}}
  {{- $all = append $all (include "shardfleet.withRunner" (list $ .) | fromJson) -}}
{{- end -}}
{{- toJson $all -}}
{{- end }}

{{/* The group of an {apiVersion, resource}. */}}
{{- define "shardfleet.group" -}}
{{- if contains "/" .apiVersion }}{{ splitList "/" .apiVersion | first }}{{ end -}}
{{- end }}

{{/* The ring's spec.resources. Controllers of one resource share an entry. */}}
{{- define "shardfleet.ringResources" -}}
{{- $entries := dict -}}
{{- range include "shardfleet.allControllers" . | fromJsonArray -}}
  {{- if not .singleton -}}
    {{- $group := include "shardfleet.group" .for -}}
    {{- $key := printf "%s.%s" .for.resource $group -}}
    {{- $entry := get $entries $key | default (dict "group" $group "resource" .for.resource) -}}
    {{- range .owns -}}
      {{- $child := dict "group" (include "shardfleet.group" .) "resource" .resource -}}
      {{- $_ := set $entry "owns" (append ($entry.owns | default list) $child | uniq) -}}
    {{- end -}}
    {{- $_ := set $entries $key $entry -}}
  {{- end -}}
{{- end -}}
{{- $resources := .Values.ring.resources -}}
{{- range $entries }}{{ $resources = append $resources . }}{{ end -}}
{{- toJson $resources -}}
{{- end }}

{{/* Every Deployment of shards, with all that it inherits filled in. A pool counts as one shard. */}}
{{- define "shardfleet.shards" -}}
{{- $prefix := include "shardfleet.name" . -}}
{{- $defaults := set (omit .Values.shards "shared" "dedicated" "pool") "tuning" .Values.tuning -}}
{{- $everywhere := or .Values.secrets.everywhere (include "shardfleet.crossplaneSecretsEverywhere" .) | empty | not -}}
{{- $shards := list -}}

{{- $shared := list -}}
{{- if include "shardfleet.pool" . | fromJson -}}
  {{- $shared = append $shared (dict "name" "pool" "isPool" true) -}}
{{- end -}}
{{- if include "shardfleet.hasSharedDeployments" . -}}
  {{- range until (int .Values.shards.shared) }}{{ $shared = append $shared (dict "name" (printf "shard-%d" .)) }}{{ end -}}
{{- end -}}
{{- range $shared -}}
  {{- $shard := merge (deepCopy $defaults) . -}}
  {{- $_ := set $shard "account" ($shard.serviceAccount.name | default (printf "%s-shared" $prefix)) -}}
  {{- $_ := set $shard "secrets" (dict "namespaces" $.Values.secrets.namespaces "everywhere" $everywhere) -}}
  {{- $shards = append $shards $shard -}}
{{- end -}}

{{- range $entry := .Values.shards.dedicated -}}
  {{- $shard := deepCopy $defaults -}}
  {{- range $key, $value := omit $entry "tuning" }}{{ $_ := set $shard $key $value }}{{ end -}}
  {{- range $key, $value := $entry.tuning }}{{ $_ := set $shard.tuning $key $value }}{{ end -}}
  {{- $_ := set $shard "serviceAccount" ($entry.serviceAccount | default dict) -}}
  {{- $_ := set $shard "account" ($shard.serviceAccount.name | default (printf "%s-%s" $prefix .name)) -}}
  {{- if and $.Values.ring.tenantLabel (not (hasKey $entry "namespaces")) -}}
    {{- fail (printf "shards.dedicated: with ring.tenantLabel a tenant is not a namespace; set the namespaces of %s" .name) -}}
  {{- end -}}
  {{- $_ := set $shard "namespaces" (dig "namespaces" .tenants $entry) -}}
  {{- $everywhere := and (empty $shard.namespaces) $.Values.secrets.everywhere -}}
  {{- $_ := set $shard "secrets" (dict "namespaces" $shard.namespaces "everywhere" $everywhere) -}}
  {{- $shards = append $shards $shard -}}
{{- end -}}
{{- toJson $shards -}}
{{- end }}
