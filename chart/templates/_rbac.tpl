{{/* Takes (list GROUP RESOURCE VERB...). */}}
{{- define "shardfleet.rule" }}
- apiGroups: [{{ first . | quote }}]
  resources: [{{ index . 1 | quote }}]
  verbs: {{ slice . 2 | toJson }}
{{- end }}

{{/* A Role in the namespace, or a ClusterRole if that is "". Takes (list $ NAMESPACE NAME RULES-YAML). */}}
{{- define "shardfleet.role" }}
{{- $namespace := index . 1 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not $namespace }}Cluster{{ end }}Role
metadata:
  name: {{ index . 2 }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "shardfleet.labels" (first .) | nindent 4 }}
rules: {{- last . | fromYamlArray | uniq | toYaml | nindent 2 }}
{{- end }}

{{/*
Binds a role in the namespace, or everywhere if that is "".
Takes (list $ NAMESPACE ROLE-KIND ROLE-NAME ACCOUNT), where ACCOUNT is {namespace, name}.
*/}}
{{- define "shardfleet.binding" }}
{{- $namespace := index . 1 }}
{{- $account := last . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not $namespace }}Cluster{{ end }}RoleBinding
metadata:
  name: {{ index . 3 }}:{{ $account.name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "shardfleet.labels" (first .) | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 2 }}, name: {{ index . 3 | quote }}}
subjects:
- {kind: ServiceAccount, namespace: {{ quote $account.namespace }}, name: {{ quote $account.name }}}
{{- end }}

{{/* What the controllers do to their resources, Secrets included. */}}
{{- define "shardfleet.controllerRules" }}
{{- range include "shardfleet.allControllers" . | fromJsonArray }}
  {{- $group := include "shardfleet.group" .for }}
  {{- include "shardfleet.rule" (list $group .for.resource "get" "list" "watch" "patch") }}
  {{- include "shardfleet.rule" (list $group (printf "%s/status" .for.resource) "patch") }}
  {{- range .owns }}
    {{- include "shardfleet.rule" (list (include "shardfleet.group" .) .resource "get" "list" "watch" "create" "patch" "delete") }}
  {{- end }}
  {{- if .owns }}
    {{- /* Some clusters ask for this before they accept an owner reference that blocks deletion. */}}
    {{- include "shardfleet.rule" (list $group (printf "%s/finalizers" .for.resource) "update") }}
  {{- end }}
  {{- range .watches }}
    {{- include "shardfleet.rule" (list (include "shardfleet.group" .) .resource "get" "list" "watch") }}
  {{- end }}
  {{- if hasKey . "workspace" }}
    {{- include "shardfleet.rule" (list "shardfleet.io" "providerconfigs" "get" "list" "watch") }}
    {{- include "shardfleet.rule" (list "" "secrets" "get" "list" "create" "patch" "delete") }}
  {{- end }}
{{- end }}
{{- include "shardfleet.rule" (list "" "events" "create" "patch") }}
{{- end }}

{{/*
A shard sees every Lease, and writes only those of its own account's shards. A shard that is
being scaled away must keep its Lease until it has stopped, so the shared ones are not listed.
Takes (list $ SHARDS).
*/}}
{{- define "shardfleet.leaseRules" }}
{{- $ring := include "shardfleet.ring" (first .) }}
{{- $shared := false }}
{{- $names := list }}
{{- range last . }}
  {{- $shared = or $shared (not .tenants) }}
  {{- $names = append $names (printf "%s.%s" $ring .name) }}
{{- end }}
{{- include "shardfleet.rule" (list "coordination.k8s.io" "leases" "get" "list" "watch" "create") }}
{{- include "shardfleet.rule" (list "coordination.k8s.io" "leases" "update" "patch") }}
{{- if not $shared }}
  resourceNames: {{ toJson $names }}
{{- end }}
{{- end }}

{{/*
Binds a ClusterRole to the account of some shards, in a tenant's namespace or everywhere. One in a
namespace is marked for the keeper. A namespace that is being deleted would refuse it.
Takes (list $ NAMESPACE ROLE-NAME ACCOUNT SHARDS).
*/}}
{{- define "shardfleet.grant" }}
{{- $ := first . }}
{{- $namespace := index . 1 }}
{{- $binding := include "shardfleet.binding" (list $ $namespace "ClusterRole" (index . 2) (index . 3)) | fromYaml }}
{{- $isGoing := false }}
{{- if $namespace }}
  {{- $isGoing = lookup "v1" "Namespace" "" $namespace | dig "metadata" "deletionTimestamp" "" }}
  {{- $_ := set $binding.metadata.labels "shardfleet.io/grant" (include "shardfleet.ring" $) }}
  {{- $dedicated := list }}
  {{- range last . }}{{ if .tenants }}{{ $dedicated = append $dedicated .name }}{{ end }}{{ end }}
  {{- if eq (len $dedicated) (len (last .)) }}
    {{- $users := printf "%s in (%s)" (include "shardfleet.labelKey" $) (join "," $dedicated) }}
    {{- $_ := set $binding.metadata "annotations" (dict "shardfleet.io/used-by" $users) }}
  {{- end }}
{{- end }}
{{- if not $isGoing }}
---
{{ toYaml $binding }}
{{- end }}
{{- end }}
