{{- range $name, $server := .Values.hookServers }}
{{- if eq ($server.runAs | default "") "Service" }}
{{- $selector := printf "%s\napp.kubernetes.io/component: hook\nshardfleet.io/hook: %q" (include "shardfleet.selector" $) $name }}
{{- $port := int ($server.port | default 8080) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "shardfleet.labelledMetadata" (list $ (print "hook-" $name) (fromYaml $selector)) | nindent 2 }}
spec:
  replicas: {{ dig "replicas" 2 $server }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
      annotations:
        checksum/config: {{ include "shardfleet.config" $ | sha256sum }}
    spec:
      automountServiceAccountToken: false
      {{- include "shardfleet.pod" (list $ $.Values.shards $selector) | nindent 6 }}
      containers:
      - name: {{ $name }}
        {{- if not $server.readinessProbe }}
        readinessProbe:
          tcpSocket: {port: {{ $port }}}
        {{- end }}
        {{- include "shardfleet.hookContainer" (list $ $server) | nindent 8 }}
      volumes:
      - name: config
        configMap: {name: {{ include "shardfleet.name" $ }}-config, defaultMode: 365}  # 0555
      - {name: tmp, emptyDir: {}}
      {{- with $.Values.shards.volumes }}{{ toYaml . | nindent 6 }}{{ end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}  # as the hook's URL has it
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "shardfleet.labels" $ | nindent 4 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
  - {name: http, port: 80, targetPort: {{ $port }}}
  - {name: https, port: 443, targetPort: {{ $port }}}
{{- end }}
{{- end }}
