{{/* Metacontroller's manifests, and the servers of hooks. */}}

{{/* The controllers' documents in `manifests`, as JSON. The others may be Secrets, so they go nowhere. */}}
{{- define "shardfleet.manifests" -}}
{{- $found := list -}}
{{- range $name, $given := .Values.manifests -}}
  {{- $before := len $found -}}
  {{- $text := kindIs "string" $given | ternary $given (toYaml $given) -}}
  {{- range regexSplit "(?m)^---([ \t\r].*)?$" $text -1 -}}
    {{- $document := fromYaml . | default dict -}}
    {{- with $document.Error }}{{ fail (printf "manifests.%s: %s" $name .) }}{{ end -}}
    {{- range $document.items | default (list $document) -}}
      {{- if has .kind (list "CompositeController" "DecoratorController") -}}
        {{- $found = append $found . -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
  {{- if and $given (eq $before (len $found)) -}}
    {{- fail (printf "manifests.%s has no CompositeController or DecoratorController" $name) -}}
  {{- end -}}
{{- end -}}
{{- toJson $found -}}
{{- end }}

{{/* Every controller, from `controllers` and `manifests`, as the ring and the roles see it. */}}
{{- define "shardfleet.allControllers" -}}
{{- $all := include "shardfleet.controllers" . | fromJsonArray -}}
{{- range include "shardfleet.manifests" . | fromJsonArray -}}
  {{- $spec := required (printf "manifests: the %s has no spec" .kind) .spec -}}
  {{- range $spec.resources | default (list (required "manifests: spec.parentResource or spec.resources is required" ($spec.parentResource | default $spec.resources))) -}}
    {{- $owns := $spec.childResources | default $spec.attachments -}}
    {{- $all = append $all (dict "for" . "owns" $owns "hooks" $spec.hooks) -}}
  {{- end -}}
{{- end -}}
{{- range $all -}}
  {{- if (.hooks | default dict).customize -}}
    {{- if not $.Values.related -}}
      {{- fail "a controller has a customize hook; list the resources that it asks for in `related`" -}}
    {{- end -}}
    {{- $_ := set . "watches" (concat (.watches | default list) $.Values.related) -}}
  {{- end -}}
{{- end -}}
{{- toJson $all -}}
{{- end }}

{{/* By namespace, the rules for reading what the manifests' hooks are called with. JSON. */}}
{{- define "shardfleet.credentialRules" -}}
{{- $rules := dict -}}
{{- range include "shardfleet.manifests" . | fromJsonArray -}}
  {{- $places := .spec.endpointConfigs | default list -}}
  {{- range .spec.hooks }}{{ $places = append $places (.webhook | default dict) }}{{ end -}}
  {{- range $places -}}
    {{- range pick . "caBundle" "authorization" "basicAuth" "clientTLS" -}}
      {{- range $key, $reference := pick . "secretRef" "configMapRef" -}}
        {{- $resource := eq $key "secretRef" | ternary "secrets" "configmaps" -}}
        {{- $rule := dict "apiGroups" (list "") "resources" (list $resource) "resourceNames" (list $reference.name) "verbs" (list "get") -}}
        {{- $_ := set $rules $reference.namespace (append (get $rules $reference.namespace | default list) $rule) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $rules -}}
{{- end }}

{{/* A hook server's container, without its name. Takes (list $ SERVER). */}}
{{- define "shardfleet.hookContainer" -}}
{{- $server := last . -}}
{{- $mount := dict "name" "config" "mountPath" "/hooks" "readOnly" true -}}
{{- $container := omit $server "runAs" "port" "replicas" -}}
{{- $_ := set $container "volumeMounts" (prepend ($server.volumeMounts | default list) $mount) -}}
{{- $_ := set $container "securityContext" ($server.securityContext | default (first .).Values.securityContext) -}}
{{- toYaml $container -}}
{{- end }}

{{/* A sidecar that is an init container stops after the shard, whose last reconciles need it. */}}
{{- define "shardfleet.hookSidecars" -}}
{{- range $name, $server := .Values.hookServers }}
{{- if ne ($server.runAs | default "") "Service" }}
- name: {{ $name }}
  restartPolicy: Always
  {{- include "shardfleet.hookContainer" (list $ $server) | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
