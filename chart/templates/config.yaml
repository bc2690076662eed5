{{- define "shardfleet.config" -}}
{{- $controllers := list -}}
{{- range include "shardfleet.controllers" . | fromJsonArray -}}
  {{- /* Concurrency is an argument, which also reaches a program that has no config file. */ -}}
  {{- $controllers = append $controllers (omit . "concurrency") -}}
{{- end -}}
{{- $documents := list -}}
{{- with $controllers }}{{ $documents = list (dict "controllers" . | toYaml) }}{{ end -}}
{{- range include "shardfleet.manifests" . | fromJsonArray }}{{ $documents = append $documents (toYaml .) }}{{ end -}}
{{- merge (dict "config.yaml" (join "\n---\n" $documents)) .Values.files | toYaml -}}
{{- end }}

{{- if include "shardfleet.shards" . | fromJsonArray }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "shardfleet.metadata" (list $ "config") | nindent 2 }}
data: {{- include "shardfleet.config" . | nindent 2 }}
{{- end }}
