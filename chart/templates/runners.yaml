{{- /*
What the pods of runs need in each tenant's namespace. Helm leaves their rights in place when the
values no longer have them, since an apply that is under way has yet to save its state.
*/}}
{{- $controllers := include "shardfleet.podControllers" . | fromJsonArray }}
{{- $shards := include "shardfleet.shards" . | fromJsonArray }}
{{- if and $controllers $shards }}
{{- $role := print (include "shardfleet.name" .) ":runner" }}
{{- $name := print (include "shardfleet.name" .) "-runner" }}
{{- $kept := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}

{{- $namespaces := list }}
{{- range $shards }}{{ $namespaces = concat $namespaces .secrets.namespaces }}{{ end }}
{{- range $controllers }}
  {{- $group := include "shardfleet.group" .for }}
  {{- if and (ne $group "shardfleet.io") (not (contains ".m." $group)) }}
    {{- $namespaces = append $namespaces (.workspace.stateNamespace | default $.Release.Namespace) }}
  {{- end }}
{{- end }}
{{- if has .Release.Namespace $namespaces }}
  {{- fail (printf "with executor Pod, a module that runs in %s could read the shards' own Secrets; install into a namespace that is in neither secrets.namespaces nor crossplane.stateNamespace, whose default is the release's" .Release.Namespace) }}
{{- end }}

{{- /* The Leases, and updates, are for a module whose own backend is "kubernetes". */}}
{{- $rules := include "shardfleet.rule" (list "" "secrets" "get" "list" "create" "update" "patch" "delete") }}
{{- $rules = print $rules (include "shardfleet.rule" (list "coordination.k8s.io" "leases" "get" "create" "update" "delete")) }}
---
{{ include "shardfleet.role" (list $ "" $role $rules) | fromYaml | merge (deepCopy $kept) | toYaml }}

{{- range $namespace := uniq $namespaces }}
{{- if not (lookup "v1" "Namespace" "" $namespace | dig "metadata" "deletionTimestamp" "") }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "shardfleet.labels" $ | nindent 4 }}
  annotations: {{ toJson $kept.metadata.annotations }}
---
{{ include "shardfleet.binding" (list $ $namespace "ClusterRole" $role (dict "namespace" $namespace "name" $name)) | fromYaml | merge (deepCopy $kept) | toYaml }}
{{- with $.Values.networkPolicy }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "shardfleet.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {shardfleet.io/runner-of: {{ include "shardfleet.ring" $ | quote }}}
  policyTypes: [Ingress, Egress]
  egress: {{- include "shardfleet.moduleEgress" . | fromJsonArray | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
