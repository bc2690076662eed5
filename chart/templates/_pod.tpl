{{/* One argument for each setting that has a value. Takes (list FLAG-PREFIX SETTINGS). */}}
{{- define "shardfleet.flags" -}}
{{- $prefix := first . -}}
{{- range $key, $value := last . -}}
  {{- $text := kindIs "string" $value | ternary $value (toJson $value) -}}
  {{- if not (has $text (list "" "null")) }}
- {{ printf "--%s%s=%s" $prefix (kebabcase $key) $text | quote }}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* The arguments that shards and the webhook share. */}}
{{- define "shardfleet.commonArgs" -}}
- --metrics-bind-address=:8080
- --health-probe-bind-address=:8081
- --leader-election-namespace={{ .Release.Namespace }}
{{- include "shardfleet.flags" (list "leader-elect-" .Values.leaderElection) }}
{{- include "shardfleet.flags" (list "log-" .Values.log) }}
{{- end }}

{{/* The rest of a container. Takes (list $ WORKLOAD-VALUES). */}}
{{- define "shardfleet.container" -}}
{{- $ := first . -}}
image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
securityContext: {{- toYaml $.Values.securityContext | nindent 2 }}
resources: {{- toYaml (last .).resources | nindent 2 }}
livenessProbe:
  httpGet: {path: /healthz, port: probes}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: probes}
  timeoutSeconds: 5
  periodSeconds: 5
{{- end }}

{{/* Where and as whom a pod runs. Takes (list $ WORKLOAD-VALUES SELECTOR-YAML). */}}
{{- define "shardfleet.pod" -}}
{{- $ := first . -}}
{{- $workload := index . 1 -}}
securityContext: {{- toYaml $.Values.podSecurityContext | nindent 2 }}
enableServiceLinks: false
{{- with $.Values.image.pullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key, $value := pick $workload "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ toYaml (dict $key $value) }}
{{- end }}
{{- end }}
topologySpreadConstraints:
- topologyKey: kubernetes.io/hostname
  maxSkew: 1
  whenUnsatisfiable: ScheduleAnyway
  labelSelector:
    matchLabels: {{- last . | nindent 6 }}
{{- end }}

{{/* Takes (list $ SUFFIX SELECTOR-YAML). */}}
{{- define "shardfleet.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "shardfleet.metadata" (initial .) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- last . | nindent 6 }}
{{- end }}
