{{/* A controller whose runs are pods gets the release's image and account. Takes (list $ CONTROLLER). JSON. */}}
{{- define "shardfleet.withRunner" -}}
{{- $ := first . -}}
{{- $controller := deepCopy (last .) -}}
{{- if eq (dig "executor" "" ($controller.workspace | default dict)) "Pod" -}}
  {{- $image := include "shardfleet.image" (list $ (dict "resources" dict)) | fromYaml -}}
  {{- $runner := merge ($controller.workspace.runner | default dict) (dict
      "image" $image.image
      "serviceAccountName" (printf "%s-runner" (include "shardfleet.name" $))
      "podTemplate" (dict
        "metadata" (dict "labels" (dict "shardfleet.io/runner-of" (include "shardfleet.ring" $)))
        "spec" (dict
          "securityContext" (deepCopy $.Values.podSecurityContext)
          "imagePullSecrets" $.Values.image.pullSecrets))) -}}
  {{- $container := $runner.podTemplate.spec.containers | default (list dict) | first -}}
  {{- $_ := merge $container (pick $image "imagePullPolicy") -}}
  {{- if not $runner.podTemplate.spec.containers -}}
    {{- $_ := set $runner.podTemplate.spec "containers" (list $container) -}}
  {{- end -}}
  {{- $_ := set $controller.workspace "runner" $runner -}}
{{- end -}}
{{- toJson $controller -}}
{{- end }}

{{/* The controllers whose runs are pods. JSON. */}}
{{- define "shardfleet.podControllers" -}}
{{- $found := list -}}
{{- range include "shardfleet.controllers" . | fromJsonArray -}}
  {{- if eq (dig "executor" "" (.workspace | default dict)) "Pod" }}{{ $found = append $found . }}{{ end -}}
{{- end -}}
{{- toJson $found -}}
{{- end }}
