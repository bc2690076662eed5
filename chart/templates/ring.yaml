{{- if .Values.ring.enabled }}
{{- $pool := include "shardfleet.pool" . | fromJson }}
{{- $shards := .Values.ring.shards }}
{{- range .Values.shards.dedicated }}
  {{- $shards = append $shards (pick . "name" "tenants") }}
{{- end }}
apiVersion: shardfleet.io/v1alpha1
kind: ShardRing
metadata:
  name: {{ include "shardfleet.ring" . | quote }}
  labels: {{- include "shardfleet.labels" . | nindent 4 }}
  {{- if $pool }}
  annotations: {shardfleet.io/shards: {{ int .Values.shards.shared | quote }}}
  {{- end }}
spec:
  leaseNamespace: {{ quote .Release.Namespace }}
  resources: {{- include "shardfleet.ringResources" . | fromJsonArray | toYaml | nindent 2 }}
  {{- range $key, $value := omit .Values.ring "enabled" "name" "resources" "shards" }}
  {{- if not (has (toJson $value) (list "null" `""`)) }}
  {{- dict $key $value | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- if $pool }}
  pool: {{- include "shardfleet.ringPool" . | nindent 4 }}
  {{- end }}
  {{- with $shards }}
  shards: {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
