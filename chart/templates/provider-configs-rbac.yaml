{{- /*
What Workspaces need beside the roles of shards-rbac.yaml: their configs, which may be cluster-scoped,
and for Crossplane's kinds Flux's sources, and a look for the provider and at their CRD.
*/}}
{{- $prefix := include "shardfleet.name" . }}
{{- $values := .Values.crossplane | default dict }}
{{- $shards := include "shardfleet.shards" . | fromJsonArray }}

{{- /* Rules by role. A keeper holds a config while it is in use, which no dedicated shard does. */}}
{{- $reader := "" }}{{ $keeper := "" }}{{ $local := "" }}{{ $lookout := "" }}
{{- range include "shardfleet.controllers" . | fromJsonArray }}
{{- if hasKey . "workspace" }}
  {{- $group := include "shardfleet.group" .for }}
  {{- $theirs := ne $group "shardfleet.io" }}
  {{- $namespaced := or (not $theirs) (contains ".m." $group) }}
  {{- $wide := $namespaced | ternary "clusterproviderconfigs" "providerconfigs" }}
  {{- $reader = print $reader (include "shardfleet.rule" (list $group $wide "get" "list" "watch")) }}
  {{- if $theirs }}
    {{- $reader = printf "%s%s\n  resourceNames: [workspaces.%s]" $reader (include "shardfleet.rule" (list "apiextensions.k8s.io" "customresourcedefinitions" "get")) $group }}
    {{- $keeper = print $keeper (include "shardfleet.rule" (list $group $wide "patch")) (include "shardfleet.rule" (list $group (print $wide "/status") "patch")) }}
    {{- $local = print $local (include "shardfleet.rule" (list $group "providerconfigs" "get" "list" "watch" "patch")) (include "shardfleet.rule" (list $group "providerconfigs/status" "patch")) }}
    {{- range list "gitrepositories" "ocirepositories" }}
      {{- $local = print $local (include "shardfleet.rule" (list "source.toolkit.fluxcd.io" . "get" "list" "watch")) }}
    {{- end }}
    {{- $lookout = print (include "shardfleet.rule" (list "" "pods" "list")) (include "shardfleet.rule" (list "apps" "replicasets" "list")) (include "shardfleet.rule" (list "coordination.k8s.io" "leases" "list")) }}
  {{- end }}
  {{- if and $shards (not $namespaced) }}
    {{- if or $.Values.shards.dedicated $.Values.shards.namespaces }}
      {{- fail (printf "the Workspaces of %s are cluster-scoped, so no shard can be kept to namespaces; serve them from a release of their own, or leave that group out of crossplane.groups" $group) }}
    {{- end }}
    {{- $home := (.workspace | default dict).stateNamespace | default $.Release.Namespace }}
    {{- if not (or (include "shardfleet.crossplaneSecretsEverywhere" $) $.Values.secrets.everywhere (has $home $.Values.secrets.namespaces)) }}
      {{- fail (printf "the Workspaces of %s keep Secrets in %s; set crossplane.stateNamespace to one of secrets.namespaces" $group $home) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{- $everywhere := and (include "shardfleet.crossplaneSecretsEverywhere" .) (not .Values.secrets.everywhere) }}
{{- if and $everywhere (or .Values.shards.dedicated .Values.shards.namespaces) }}
  {{- fail "crossplane.secretsEverywhere would let the shared shards read every tenant's Secrets; set it to false" }}
{{- end }}

{{- if and $shards $reader }}
{{- include "shardfleet.role" (list $ "" (print $prefix ":cluster-configs") $reader) }}
{{- if $lookout }}
{{- include "shardfleet.role" (list $ "" (print $prefix ":crossplane-in-use") $keeper) }}
{{- include "shardfleet.role" (list $ "" (print $prefix ":crossplane-inputs") $local) }}
{{- include "shardfleet.role" (list $ "" (print $prefix ":crossplane-lookout") $lookout) }}
{{- end }}

{{- $bindings := list }}
{{- range $shards }}
  {{- $account := .account }}
  {{- $bindings = append $bindings (list "" "cluster-configs" $account) }}
  {{- if $lookout }}
    {{- $bindings = append $bindings (list ($values.providerNamespace | default "") "crossplane-lookout" $account) }}
    {{- range .namespaces | default (list "") }}
      {{- $bindings = append $bindings (list . "crossplane-inputs" $account) }}
    {{- end }}
    {{- if not .tenants }}{{ $bindings = append $bindings (list "" "crossplane-in-use" $account) }}{{ end }}
  {{- end }}
{{- end }}
{{- range uniq $bindings }}
  {{- include "shardfleet.binding" (list $ (first .) "ClusterRole" (printf "%s:%s" $prefix (index . 1)) (dict "namespace" $.Release.Namespace "name" (last .))) }}
{{- end }}
{{- end }}
