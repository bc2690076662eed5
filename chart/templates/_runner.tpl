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

{{/*
Not empty if pods of runs may exist. They outlast a return to the Process executor, and so does
their role, which marks a release that has had them.
*/}}
{{- define "shardfleet.mayHaveRunPods" -}}
{{- $role := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (print (include "shardfleet.name" .) ":runner") -}}
{{- if or $role (include "shardfleet.podControllers" . | fromJsonArray) }}true{{ end -}}
{{- end }}

{{/* The controllers whose runs are pods. JSON. */}}
{{- define "shardfleet.podControllers" -}}
{{- $found := list -}}
{{- range include "shardfleet.controllers" . | fromJsonArray -}}
  {{- if eq (dig "executor" "" (.workspace | default dict)) "Pod" }}{{ $found = append $found . }}{{ end -}}
{{- end -}}
{{- toJson $found -}}
{{- end }}
