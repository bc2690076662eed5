{{- /* The keeper holds back the deletion of a tenant's RoleBinding while shards depend on it. */}}
{{- $shards := include "shardfleet.shards" . | fromJsonArray }}
{{- if $shards }}
{{- $prefix := include "shardfleet.name" . }}
{{- $selector := printf "%s\napp.kubernetes.io/component: keeper" (include "shardfleet.selector" .) }}
{{- $account := dict "namespace" .Release.Namespace "name" (print $prefix "-grant-keeper") }}

{{- /* Kubernetes lets nobody edit more than the finalizers of a binding whose rights they lack. */}}
{{- $rules := include "shardfleet.rule" (list "rbac.authorization.k8s.io" "rolebindings" "get" "list" "watch" "patch") }}
{{- $rules = print $rules (include "shardfleet.rule" (list "" "events" "create" "patch")) }}
{{- $resources := list }}
{{- range include "shardfleet.allControllers" . | fromJsonArray }}
  {{- $rules = print $rules (include "shardfleet.rule" (list (include "shardfleet.group" .for) .for.resource "list")) }}
  {{- $resources = append $resources (printf "%s/%s" .for.apiVersion .for.resource) | uniq }}
{{- end }}
{{- $dedicated := list }}
{{- range .Values.shards.dedicated }}{{ $dedicated = append $dedicated .name }}{{ end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "shardfleet.metadata" (list $ "grant-keeper") | nindent 2 }}
{{- include "shardfleet.role" (list $ "" (print $prefix ":keeper") $rules) }}
{{- include "shardfleet.binding" (list $ "" "ClusterRole" (print $prefix ":keeper") $account) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "shardfleet.labelledMetadata" (list $ "grant-keeper" (fromYaml $selector)) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (fromYaml $selector) .Values.webhook.podLabels | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $account.name }}
      {{- include "shardfleet.pod" (list $ .Values.webhook $selector) | nindent 6 }}
      containers:
      - name: keeper
        args:
        - chart
        - keep
        - --grants-of={{ include "shardfleet.ring" . }}
        {{- range $resources }}
        - --for={{ . }}
        {{- end }}
        {{- with $dedicated }}
        - --used-by={{ include "shardfleet.labelKey" $ }} notin ({{ join "," . }})
        {{- end }}
        - --metrics-bind-address=:8080
        - --health-probe-bind-address=:8081
        {{- include "shardfleet.flags" (list "log-" .Values.log) | indent 8 }}
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: probes, containerPort: 8081}
        {{- include "shardfleet.container" (list $ .Values.webhook) | nindent 8 }}
{{- end }}
