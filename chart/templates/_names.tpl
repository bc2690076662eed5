{{/* The release's name as a DNS label. The hash keeps a.b apart from a-b. */}}
{{- define "shardfleet.release" -}}
{{- if contains "." .Release.Name -}}
  {{- printf "%s-%s" (replace "." "-" .Release.Name | trunc 20) (sha256sum .Release.Name | trunc 6) -}}
{{- else -}}
  {{- .Release.Name -}}
{{- end -}}
{{- end }}

{{/* The prefix of every object's name. It leaves room for a shard's, and starts as a Service's must. */}}
{{- define "shardfleet.name" -}}
{{- $name := include "shardfleet.release" . -}}
{{- if regexMatch "^[0-9]" $name -}}
  {{- $name = print "shardfleet-" $name -}}
{{- else if not (contains "shardfleet" $name) -}}
  {{- $name = print $name "-shardfleet" -}}
{{- end -}}
{{- $name | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{- define "shardfleet.ring" -}}
{{- .Values.ring.name | default (include "shardfleet.release" .) -}}
{{- end }}

{{- define "shardfleet.labelKey" -}}
{{- .Values.ring.labelKey | default (printf "shard.shardfleet.io/%s" (include "shardfleet.ring" .)) -}}
{{- end }}

{{- define "shardfleet.selector" -}}
app.kubernetes.io/name: shardfleet
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "shardfleet.labels" -}}
{{ include "shardfleet.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of an object in the release's namespace. Takes (list $ SUFFIX). */}}
{{- define "shardfleet.metadata" -}}
{{- $ := first . -}}
name: {{ include "shardfleet.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels: {{- include "shardfleet.labels" $ | nindent 2 }}
{{- end }}

{{/* The same, with more labels. Takes (list $ SUFFIX LABELS). */}}
{{- define "shardfleet.labelledMetadata" -}}
{{- merge (include "shardfleet.metadata" (initial .) | fromYaml) (dict "labels" (last .)) | toYaml -}}
{{- end }}
