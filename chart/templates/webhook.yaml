{{- $name := printf "%s-webhook" (include "shardfleet.name" .) }}
{{- $selector := printf "%s\napp.kubernetes.io/component: webhook" (include "shardfleet.selector" .) }}
{{- with .Values.webhook }}
{{- $metricsPort := .metricsPort | default 8080 | int }}
{{- $probePort := .probePort | default 8081 | int }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "shardfleet.metadata" (list $ "webhook") | nindent 2 }}
  annotations: {shardfleet.io/replicas: {{ int .replicas | quote }}}
spec:
  replicas: {{ include "shardfleet.replicas" (list $ "webhook" .replicas) }}
  strategy:
    {{- if .hostNetwork }}
    # A new pod may need the old one's ports.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (fromYaml $selector) .podLabels | toYaml | nindent 8 }}
      {{- with .podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- if .hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- include "shardfleet.pod" (list $ . $selector) | nindent 6 }}
      containers:
      - name: webhook
        args:
        - webhook
        - --webhook-bind-address=:{{ int .port }}
        - --webhook-service={{ $.Release.Namespace }}/{{ $name }}:{{ int .port }}
        - --leader-election-id={{ $name }}
        # What it registers belongs to this role, and so goes when the release does.
        - --owner-cluster-role={{ include "shardfleet.name" $ }}:webhook
        {{- if $.Values.ring.enabled }}
        - --ring={{ include "shardfleet.ring" $ }}
        {{- end }}
        {{- if .certManager.enabled }}
        - --cert-dir=/etc/shardfleet/tls
        {{- end }}
        - --metrics-bind-address=:{{ $metricsPort }}
        - --health-probe-bind-address=:{{ $probePort }}
        {{- include "shardfleet.commonArgs" $ | nindent 8 }}
        {{- include "shardfleet.flags" (list "" (pick . "maxMovesPerSecond")) | indent 8 }}
        {{- range .extraArgs }}
        - {{ quote . }}
        {{- end }}
        {{- with .env }}
        env: {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - {name: admission, containerPort: {{ int .port }}}
        - {name: metrics, containerPort: {{ $metricsPort }}}
        - {name: probes, containerPort: {{ $probePort }}}
        {{- include "shardfleet.container" (list $ .) | nindent 8 }}
        # Keep answering until the Service has stopped sending requests here.
        lifecycle:
          preStop:
            sleep: {seconds: 5}
      {{- if .certManager.enabled }}
        volumeMounts:
        - {name: tls, mountPath: /etc/shardfleet/tls, readOnly: true}
      volumes:
      - name: tls
        secret: {secretName: {{ $name }}-tls}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "shardfleet.metadata" (list $ "webhook") | nindent 2 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
  - {name: admission, port: {{ int .port }}, targetPort: admission}
---
{{ include "shardfleet.disruptionBudget" (list $ "webhook" $selector) }}
{{- end }}
