{{- define "shardfleet.config" -}}
{{- $controllers := list -}}
{{- range include "shardfleet.controllers" . | fromJsonArray -}}
  {{- /* Concurrency is an argument, which also reaches a program that has no config file. */ -}}
  {{- $controllers = append $controllers (omit . "concurrency") -}}
{{- end -}}
{{- merge (dict "config.yaml" (dict "controllers" $controllers | toYaml)) .Values.files | toYaml -}}
{{- end }}

{{- if include "shardfleet.shards" . | fromJsonArray }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "shardfleet.metadata" (list $ "config") | nindent 2 }}
data: {{- include "shardfleet.config" . | nindent 2 }}
{{- end }}
