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
- --leader-election-namespace={{ .Release.Namespace }}
{{- include "shardfleet.flags" (list "leader-elect-" .Values.leaderElection) }}
{{- include "shardfleet.flags" (list "log-" .Values.log) }}
{{- end }}

{{/* What every container of the program has. Takes (list $ WORKLOAD-VALUES). */}}
{{- define "shardfleet.image" -}}
{{- $ := first . -}}
image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
securityContext: {{- toYaml $.Values.securityContext | nindent 2 }}
resources: {{- toYaml (last .).resources | nindent 2 }}
{{- end }}

{{/* The same, for one that keeps running. */}}
{{- define "shardfleet.container" -}}
{{ include "shardfleet.image" . }}
livenessProbe:
  httpGet: {path: /healthz, port: probes}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: probes}
  timeoutSeconds: 5
  periodSeconds: 2
  failureThreshold: 6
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

{{/*
A Deployment's replicas. Helm 4 fails halfway with a conflict if it has to change a count that was
set by hand, so such a count stays, and values that ask for a third are refused before anything has
changed. Takes (list $ SUFFIX COUNT).
*/}}
{{- define "shardfleet.replicas" -}}
{{- $ := first . -}}
{{- $name := printf "%s-%s" (include "shardfleet.name" $) (index . 1) -}}
{{- $wanted := last . | int | toString -}}
{{- $live := lookup "apps/v1" "Deployment" $.Release.Namespace $name -}}
{{- $managers := dig "metadata" "managedFields" list $live | toJson -}}
{{- $conflicts := and (contains `"subresource":"scale"` $managers) (contains `"operation":"Apply"` $managers) -}}
{{- if or (not $conflicts) (eq (toString $live.spec.replicas) $wanted) -}}
  {{- $wanted -}}
{{- else if eq (dig "metadata" "annotations" "shardfleet.io/replicas" $wanted $live) $wanted -}}
  {{- $live.spec.replicas -}}
{{- else -}}
  {{- fail (printf "%s was scaled by hand; first run: kubectl -n %s scale deployment %s --replicas %s" $name $.Release.Namespace $name $wanted) -}}
{{- end -}}
{{- end }}

{{/*
The service account's token, in place of the usual one. A kubelet renews a token when a fifth of its
life is left, and never once the pod is stopping, so that fifth must outlast the shutdown.
Takes the pod's grace period in seconds.
*/}}
{{- define "shardfleet.tokenVolume" -}}
name: shardfleet-token
projected:
  sources:
  - serviceAccountToken: {path: token, expirationSeconds: {{ mul 5 (add . 300) | max 3600 }}}
  - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
  - downwardAPI:
      items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
{{- end }}
