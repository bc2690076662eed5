{{- $prefix := include "shardfleet.name" . }}
{{- $controllers := include "shardfleet.controllers" . | fromJsonArray }}
{{- range $shard := include "shardfleet.shards" . | fromJsonArray }}
{{- $selector := printf "%s\napp.kubernetes.io/component: shard\nshardfleet.io/shard: %q" (include "shardfleet.selector" $) .name }}
{{- $tokenPath := "/var/run/secrets/kubernetes.io/serviceaccount" }}
{{- $hasOwnToken := contains $tokenPath (toJson .volumeMounts) }}
{{- $tuning := deepCopy .tuning }}
{{- if not $tuning.maxConcurrentReconciles }}{{ $_ := unset $tuning "maxConcurrentReconciles" }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "shardfleet.labelledMetadata" (list $ .name (fromYaml $selector)) | nindent 2 }}
{{- if .isPool }}
spec:
  # The webhook sets `replicas`. A pod stops only once a new one waits as a spare to take its shard.
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
{{- else }}
  annotations: {shardfleet.io/replicas: {{ add1 .standbys | quote }}}
spec:
  replicas: {{ include "shardfleet.replicas" (list $ .name (add1 .standbys)) }}
  # The new pod stands by until the old one lets go of the Lease, so a rollout moves no object.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
{{- end }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (fromYaml $selector) .podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include "shardfleet.config" $ | sha256sum }}
        {{- with .podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ quote .account }}
      # The extra minute is for an interrupted run to save its state.
      terminationGracePeriodSeconds: {{ add .shutdownSeconds 60 }}
      {{- include "shardfleet.pod" (list $ . $selector) | nindent 6 }}
      {{- $sidecars := include "shardfleet.hookSidecars" $ | fromYamlArray }}
      {{- range .sidecars }}
        {{- $sidecars = append $sidecars (merge (dict "restartPolicy" "Always") . (dict "securityContext" (.securityContext | default $.Values.securityContext))) }}
      {{- end }}
      {{- with $sidecars }}
      initContainers: {{- toYaml . | nindent 6 }}
      {{- end }}
      containers:
      - name: shard
        {{- with .command }}
        command: {{ toJson . }}
        {{- end }}
        args:
        {{- if not .command }}
        - run
        - --config=/etc/shardfleet/config.yaml
        {{- end }}
        - --ring={{ include "shardfleet.ring" $ }}
        {{- if .isPool }}
        - --pool
        {{- else }}
        - --shard-label-selector={{ include "shardfleet.labelKey" $ }}={{ .name }}
        {{- end }}
        {{- if .tenants }}
        - --dedicated
        {{- end }}
        {{- range .namespaces }}
        - --namespace={{ . }}
        {{- end }}
        - --graceful-shutdown-timeout={{ int .shutdownSeconds }}s
        - --metrics-bind-address=:8080
        - --health-probe-bind-address=:8081
        {{- include "shardfleet.commonArgs" $ | nindent 8 }}
        {{- include "shardfleet.flags" (list "" $tuning) | indent 8 }}
        {{- range $controllers }}
        {{- if .concurrency }}
        - --concurrency={{ .name }}={{ int .concurrency }}
        {{- end }}
        {{- end }}
        {{- range .extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - {name: HOME, value: /tmp}
        {{- if not (contains `"name":"TMPDIR"` (toJson .env)) }}
        # Not /tmp, where the sandbox could then let no module create a file.
        - {name: TMPDIR, value: /var/lib/shardfleet}
        {{- end }}
        {{- if $.Values.redis.existingSecret.name }}
        - name: SHARDFLEET_REDIS_URL
          valueFrom:
            secretKeyRef: {{ toJson $.Values.redis.existingSecret }}
        {{- else if $.Values.redis.url }}
        - {name: SHARDFLEET_REDIS_URL, value: {{ quote $.Values.redis.url }}}
        {{- end }}
        {{- with .env }}{{ toYaml . | nindent 8 }}{{ end }}
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: probes, containerPort: 8081}
        {{- include "shardfleet.container" (list $ .) | nindent 8 }}
        volumeMounts:
        - {name: config, mountPath: /etc/shardfleet, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        - {name: shardfleet-work, mountPath: /var/lib/shardfleet}
        {{- if not $hasOwnToken }}
        - {name: shardfleet-token, mountPath: {{ $tokenPath }}, readOnly: true}
        {{- end }}
        {{- with .volumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
      volumes:
      - name: config
        configMap: {name: {{ $prefix }}-config, defaultMode: 365}  # 0555, for hooks
      - {name: tmp, emptyDir: {}}
      - {name: shardfleet-work, emptyDir: {}}
      - {{ include "shardfleet.tokenVolume" (add .shutdownSeconds 60) | indent 8 | trim }}
      {{- with .volumes }}{{ toYaml . | nindent 6 }}{{ end }}
{{- if or .isPool .standbys }}
---
{{ include "shardfleet.disruptionBudget" (list $ .name $selector) }}
{{- end }}
{{- end }}
