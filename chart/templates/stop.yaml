{{- /*
Helm takes rights away at once, and a running apply needs them to save its state. So these Jobs
first stop the shards that are about to lose theirs: all at an uninstall, and seldom any at an
upgrade.
*/}}

{{- /* A Job, with rights that last as long as it does. Takes (list $ EVENT SELECTOR FLAG...). */}}
{{- define "shardfleet.stopJob" }}
{{- $ := first . }}
{{- $name := printf "%s-%s" (include "shardfleet.name" $) (index . 1) }}
{{- $account := dict "namespace" $.Release.Namespace "name" $name }}
{{- $selector := printf "%s\napp.kubernetes.io/component: stop" (include "shardfleet.selector" $) }}
{{- $own := printf "app.kubernetes.io/name=shardfleet,app.kubernetes.io/instance=%s" $.Release.Name }}
{{- $rules := print (include "shardfleet.rule" (list "apps" "deployments" "list" "watch" "delete")) (include "shardfleet.rule" (list "" "pods" "list" "watch")) }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "shardfleet.metadata" (list $ (index . 1)) | nindent 2 }}
{{- include "shardfleet.role" (list $ $.Release.Namespace $name $rules) }}
{{- include "shardfleet.binding" (list $ $.Release.Namespace "Role" $name $account) }}
{{- if slice . 3 }}
{{- $wide := include "shardfleet.rule" (list "rbac.authorization.k8s.io" "rolebindings" "list" "watch" "patch") }}
{{- if include "shardfleet.mayHaveRunPods" $ }}
  {{- $wide = print $wide (include "shardfleet.rule" (list "" "pods" "list" "watch" "delete")) }}
{{- end }}
{{- include "shardfleet.role" (list $ "" $name $wide) }}
{{- include "shardfleet.binding" (list $ "" "ClusterRole" $name $account) }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "shardfleet.metadata" (list $ (index . 1)) | nindent 2 }}
spec:
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: OnFailure
      {{- include "shardfleet.pod" (list $ $.Values.webhook $selector) | nindent 6 }}
      containers:
      - name: stop
        args: {{ concat (list "chart" "stop" $.Release.Namespace (printf "%s,%s" $own (index . 2))) (slice . 3) | toJson }}
        {{- include "shardfleet.image" (list $ $.Values.webhook) | nindent 8 }}
{{- end }}

{{- /* The same, as a hook of Helm's. */}}
{{- define "shardfleet.stopHook" }}
{{- range include "shardfleet.stopJob" . | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- $_ := set $object.metadata "annotations" (dict
    "helm.sh/hook" (index $ 1)
    "helm.sh/hook-weight" (eq $object.kind "Job" | ternary "1" "0")
    "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded") }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}

{{- /* The running shards whose account goes, or loses Secrets by a binding that nothing keeps. JSON. */}}
{{- define "shardfleet.dispossessed" }}
{{- $granted := dict }}
{{- range include "shardfleet.shards" . | fromJsonArray }}
  {{- $more := .secrets.everywhere | ternary (list "") .secrets.namespaces }}
  {{- $_ := set $granted .account (concat (get $granted .account | default list) $more) }}
{{- end }}
{{- $bindings := list }}
{{- range list "RoleBinding" "ClusterRoleBinding" }}
  {{- $bindings = concat $bindings ((lookup "rbac.authorization.k8s.io/v1" . "" "").items | default list) }}
{{- end }}
{{- $shards := list }}
{{- range (lookup "apps/v1" "Deployment" .Release.Namespace "").items }}
  {{- $labels := .metadata.labels | default dict }}
  {{- $shard := get $labels "shardfleet.io/shard" }}
  {{- if and $shard (eq (get $labels "app.kubernetes.io/instance") $.Release.Name) .status.replicas }}
    {{- $account := .spec.template.spec.serviceAccountName }}
    {{- $kept := get $granted $account | default list }}
    {{- $loses := not (hasKey $granted $account) }}
    {{- $name := printf "%s:secrets:%s" (include "shardfleet.name" $) $account }}
    {{- range $bindings }}
      {{- if and (eq .metadata.name $name) (not .metadata.finalizers) (not (has "" $kept)) }}
        {{- $loses = or $loses (not (has (.metadata.namespace | default "") $kept)) }}
      {{- end }}
    {{- end }}
    {{- if $loses }}{{ $shards = append $shards $shard }}{{ end }}
  {{- end }}
{{- end }}
{{- toJson $shards }}
{{- end }}

{{- if include "shardfleet.shards" . | fromJsonArray }}
{{- $release := print "--release-grants-of=" (include "shardfleet.ring" .) }}
{{- $hook := list $ "pre-delete" "app.kubernetes.io/component in (shard,keeper)" $release }}
{{- if include "shardfleet.mayHaveRunPods" . }}
  {{- $hook = append $hook (print "--runs=shardfleet.io/runner-of=" (include "shardfleet.ring" .)) }}
{{- end }}
{{- include "shardfleet.stopHook" $hook }}
{{- end }}
{{- if .Release.IsUpgrade }}
{{- with include "shardfleet.dispossessed" . | fromJsonArray }}
{{- include "shardfleet.stopHook" (list $ "pre-upgrade" (printf "shardfleet.io/shard in (%s)" (join "," .))) }}
{{- end }}
{{- end }}
