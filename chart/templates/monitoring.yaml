{{- with .Values.monitoring.podMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "shardfleet.labelledMetadata" (list $ "pods" .labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "shardfleet.selector" $ | nindent 6 }}
  podMetricsEndpoints:
  - {port: metrics, interval: {{ .interval }}}
{{- end }}
{{- end }}

{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "shardfleet.labelledMetadata" (list $ "dashboard" .labels) | nindent 2 }}
data:
  shardfleet.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
