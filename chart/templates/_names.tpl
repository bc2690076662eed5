{{/* The prefix of every object's name, short enough to leave room for a shard's. */}}
{{- define "shardfleet.name" -}}
{{- $name := contains "shardfleet" .Release.Name | ternary .Release.Name (printf "%s-shardfleet" .Release.Name) -}}
{{- $name | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{- define "shardfleet.ring" -}}
{{- .Values.ring.name | default .Release.Name -}}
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
