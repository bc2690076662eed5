{{- $prefix := include "shardfleet.name" . }}
{{- $role := print $prefix ":webhook" }}
{{- $account := dict "namespace" .Release.Namespace "name" (print $prefix "-webhook") }}

{{- define "shardfleet.webhookRules" }}
{{- include "shardfleet.rule" (list "shardfleet.io" "shardrings" "get" "list" "watch") }}
{{- include "shardfleet.rule" (list "shardfleet.io" "shardrings/status" "patch") }}
{{- if include "shardfleet.pool" . | fromJson }}
{{- include "shardfleet.rule" (list "shardfleet.io" "shardrings" "patch") }}
  resourceNames: [{{ include "shardfleet.ring" . | quote }}]
{{- end }}
{{- include "shardfleet.rule" (list "" "namespaces" "get" "list" "watch") }}
{{- include "shardfleet.rule" (list "" "events" "create") }}
{{- include "shardfleet.rule" (list "rbac.authorization.k8s.io" "clusterroles" "get" "list" "watch") }}
  resourceNames: ["{{ include "shardfleet.name" . }}:webhook"]

{{- range list "mutatingwebhookconfigurations" "validatingadmissionpolicies" "validatingadmissionpolicybindings" }}
{{- include "shardfleet.rule" (list "admissionregistration.k8s.io" . "list" "watch" "create") }}
{{- include "shardfleet.rule" (list "admissionregistration.k8s.io" . "get" "update" "delete") }}
{{- if $.Values.ring.enabled }}
  resourceNames: [shardfleet-{{ include "shardfleet.ring" $ }}]
{{- end }}
{{- end }}

{{- range include "shardfleet.ringResources" . | fromJsonArray }}
{{- range append (.owns | default list) . }}
{{- include "shardfleet.rule" (list (.group | default "") .resource "get" "list" "watch" "patch") }}
{{- end }}
{{- end }}

{{- with .Values.webhook.extraRules }}
{{ toYaml . }}
{{- end }}
{{- end }}

apiVersion: v1
kind: ServiceAccount
metadata: {{- include "shardfleet.metadata" (list $ "webhook") | nindent 2 }}
{{- include "shardfleet.role" (list $ "" $role (include "shardfleet.webhookRules" .)) }}
{{- include "shardfleet.binding" (list $ "" "ClusterRole" $role $account) }}

{{- /* It holds a dead shard's Leases while it moves that shard's objects. */}}
{{- $namespaces := list .Release.Namespace }}
{{- range .Values.ring.shards }}
  {{- range .leases }}{{ $namespaces = append $namespaces .namespace }}{{ end }}
{{- end }}
{{- range .Values.ring.unshardedLeases }}
  {{- $namespaces = append $namespaces (.namespace | default $.Release.Namespace) }}
{{- end }}
{{- range uniq $namespaces }}
  {{- $rules := include "shardfleet.rule" (list "coordination.k8s.io" "leases" "get" "list" "watch" "create" "update" "patch" "delete") }}
  {{- if and (eq . $.Release.Namespace) (not $.Values.webhook.certManager.enabled) }}
    {{- $rules = print $rules (include "shardfleet.rule" (list "" "secrets" "create")) }}
    {{- $rules = print $rules (include "shardfleet.rule" (list "" "secrets" "get" "list" "watch" "update")) }}
    {{- $rules = printf "%s\n  resourceNames: [%s-ca]" $rules $account.name }}
  {{- end }}
  {{- if and (eq . $.Release.Namespace) (include "shardfleet.pool" $ | fromJson) }}
    {{- /* It follows an HPA, marks the spares as the pods to remove first, and sizes the Deployment. */}}
    {{- $rules = print $rules (include "shardfleet.rule" (list "shardfleet.io" "shardpools" "list" "watch" "patch")) }}
    {{- $rules = print $rules (include "shardfleet.rule" (list "shardfleet.io" "shardpools/status" "patch")) }}
    {{- $rules = print $rules (include "shardfleet.rule" (list "" "pods" "list" "patch")) }}
    {{- $rules = print $rules (include "shardfleet.rule" (list "apps" "deployments/scale" "get" "patch")) }}
    {{- $rules = printf "%s\n  resourceNames: [%s-pool]" $rules $prefix }}
  {{- end }}
  {{- include "shardfleet.role" (list $ . $role $rules) }}
  {{- include "shardfleet.binding" (list $ . "Role" $role $account) }}
{{- end }}
