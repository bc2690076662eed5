{{- /*
Each service account gets four roles: the ring everywhere, its Leases in the release's namespace,
the controllers' resources in the namespaces that it watches, and Secrets where they are granted.
*/}}
{{- $shards := include "shardfleet.shards" . | fromJsonArray }}
{{- if $shards }}
{{- $prefix := include "shardfleet.name" . }}

{{- $resourceRules := .Values.shards.extraRules }}
{{- $secretRules := list }}
{{- $watchesSecrets := false }}
{{- range include "shardfleet.controllerRules" . | fromYamlArray }}
  {{- if and (has "" .apiGroups) (has "secrets" .resources) }}
    {{- $secretRules = append $secretRules . }}
    {{- $watchesSecrets = or $watchesSecrets (has "watch" .verbs) }}
  {{- else }}
    {{- $resourceRules = append $resourceRules . }}
  {{- end }}
{{- end }}

{{- /*
A Workspace reads ConfigMaps just as it does Secrets, and watches both only in its own namespace.
The kubernetes backend needs the last two rules when it uses the shard's identity.
*/}}
{{- range include "shardfleet.controllers" . | fromJsonArray }}
  {{- if hasKey . "workspace" }}
    {{- $more := print (include "shardfleet.rule" (list "" "configmaps" "get" "list" "watch")) (include "shardfleet.rule" (list "" "secrets" "watch")) }}
    {{- $more = print $more (include "shardfleet.rule" (list "" "secrets" "update")) (include "shardfleet.rule" (list "coordination.k8s.io" "leases" "get" "create" "update")) }}
    {{- if contains "upbound.io/" .for.apiVersion }}
      {{- /* As the provider does, a destroy removes the tool's workspace, lock and all. */}}
      {{- $more = print $more (include "shardfleet.rule" (list "coordination.k8s.io" "leases" "delete")) }}
    {{- end }}
    {{- if eq (dig "executor" "" (.workspace | default dict)) "Pod" }}
      {{- $more = print $more (include "shardfleet.rule" (list "" "pods" "get" "list" "watch" "create" "delete")) (include "shardfleet.rule" (list "" "persistentvolumeclaims" "get" "create")) }}
    {{- else if include "shardfleet.mayHaveRunPods" $ }}
      {{- $more = print $more (include "shardfleet.rule" (list "" "pods" "get" "list" "watch" "delete")) }}
    {{- end }}
    {{- $secretRules = concat $secretRules (fromYamlArray $more) }}
  {{- end }}
{{- end }}

{{- $ringRules := include "shardfleet.rule" (list "shardfleet.io" "shardrings" "get" "list" "watch") }}
{{- if .Values.ring.tenantLabel }}
  {{- $ringRules = print $ringRules (include "shardfleet.rule" (list "" "namespaces" "get" "list" "watch")) }}
{{- end }}

{{- include "shardfleet.role" (list $ "" (print $prefix ":ring") $ringRules) }}
{{- include "shardfleet.role" (list $ "" (print $prefix ":resources") (toYaml $resourceRules)) }}
{{- with $secretRules }}
{{- include "shardfleet.role" (list $ "" (print $prefix ":secrets") (toYaml .)) }}
{{- end }}

{{- $credentialRules := include "shardfleet.credentialRules" . | fromJson }}
{{- range $namespace, $rules := $credentialRules }}
{{- include "shardfleet.role" (list $ $namespace (print $prefix ":hooks") (toYaml $rules)) }}
{{- end }}

{{- $byAccount := dict }}
{{- range $shards }}
  {{- $_ := set $byAccount .account (append (get $byAccount .account | default list) .) }}
{{- end }}

{{- range $name, $users := $byAccount }}
{{- $account := dict "namespace" $.Release.Namespace "name" $name }}
{{- if dig "create" true (first $users).serviceAccount }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "shardfleet.labels" $ | nindent 4 }}
  {{- with (first $users).serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- /* "" stands for the whole cluster. */}}
{{- $watched := list }}
{{- $granted := list }}
{{- range $users }}
  {{- $watched = concat $watched (.namespaces | default (list "")) | uniq }}
  {{- $granted = concat $granted (.secrets.everywhere | ternary (list "") .secrets.namespaces) | uniq }}
{{- end }}

{{- include "shardfleet.binding" (list $ "" "ClusterRole" (print $prefix ":ring") $account) }}
{{- range $watched }}
  {{- include "shardfleet.grant" (list $ . (print $prefix ":resources") $account $users) }}
  {{- if and $watchesSecrets (not (has "" $granted)) (not (has . $granted)) }}
    {{- fail "a controller watches Secrets in more namespaces than are granted; set secrets.everywhere, or give shards.namespaces and secrets.namespaces the same list" }}
  {{- end }}
{{- end }}
{{- if $secretRules }}
{{- range $granted }}
  {{- include "shardfleet.grant" (list $ . (print $prefix ":secrets") $account $users) }}
{{- end }}
{{- end }}

{{- range $namespace, $_ := $credentialRules }}
  {{- include "shardfleet.binding" (list $ $namespace "Role" (print $prefix ":hooks") $account) }}
{{- end }}

{{- $leaseRole := printf "%s:leases" $name }}
{{- include "shardfleet.role" (list $ $.Release.Namespace $leaseRole (include "shardfleet.leaseRules" (list $ $users))) }}
{{- include "shardfleet.binding" (list $ $.Release.Namespace "Role" $leaseRole $account) }}
{{- end }}
{{- end }}
