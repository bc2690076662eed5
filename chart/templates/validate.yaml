{{- /* Mistakes that span several values, which values.schema.json cannot see. */}}
{{- $shards := include "shardfleet.shards" . | fromJsonArray }}
{{- $resources := include "shardfleet.ringResources" . | fromJsonArray }}

{{- if and $shards (not (include "shardfleet.allControllers" . | fromJsonArray)) }}
  {{- fail "the shards have no controller to run; enable one in controllers, or set shards.shared=0" }}
{{- end }}
{{- if and .Values.ring.enabled (not $resources) }}
  {{- fail "the ring has no resources; set controllers or ring.resources, or set ring.enabled=false" }}
{{- end }}
{{- if and $shards (ne (.Values.ring.protocol | default "Native") "Native") }}
  {{- fail "the chart's shards speak only ring.protocol=Native; set shards.shared=0" }}
{{- end }}

{{- range $name, $controller := .Values.controllers }}
  {{- $settings := dig "workspace" dict ($controller | default dict) | default dict }}
  {{- $inPods := eq (dig "executor" "" $settings) "Pod" }}
  {{- if and $inPods $settings.passEnv }}
    {{- fail (printf "controllers.%s.workspace.passEnv does not reach a pod; set it to null, and give the variables in runner.podTemplate" $name) }}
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
