{{/* The groups of Crossplane's that are served, as JSON. One with ".m." in it is namespaced. */}}
{{- define "shardfleet.crossplaneGroups" -}}
{{- $values := .Values.crossplane | default dict -}}
{{- $groups := $values.groups | default list -}}
{{- if not $groups -}}
  {{- range list "tf.upbound.io" "tf.m.upbound.io" "opentofu.upbound.io" "opentofu.m.upbound.io" -}}
    {{- if or $values.installCRDs ($.Capabilities.APIVersions.Has (print . "/v1beta1")) -}}
      {{- $groups = append $groups . -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- /* `helm template` knows of no cluster. */ -}}
{{- $values.enabled | default false | ternary ($groups | default (list "tf.upbound.io")) list | toJson -}}
{{- end }}

{{/* Not empty if serving them gives the shared shards the Secrets of every namespace. */}}
{{- define "shardfleet.crossplaneSecretsEverywhere" -}}
{{- $values := .Values.crossplane | default dict -}}
{{- if and $values.enabled (dig "secretsEverywhere" true $values) }}true{{ end -}}
{{- end }}

{{/* A controller for each, as the config file lists it. JSON. */}}
{{- define "shardfleet.crossplaneControllers" -}}
{{- $controllers := list -}}
{{- range include "shardfleet.crossplaneGroups" . | fromJsonArray -}}
  {{- $values := $.Values.crossplane -}}
  {{- $controller := omit (deepCopy ($.Values.controllers.workspace | default dict)) "enabled" -}}
  {{- $settings := $controller.workspace | default dict -}}
  {{- $_ := set $settings "stateNamespace" ($values.stateNamespace | default $.Release.Namespace) -}}
  {{- with $values.providerNamespace }}{{ $_ := set $settings "providerNamespace" . }}{{ end -}}
  {{- $_ := set $controller "workspace" $settings -}}
  {{- $_ := set $controller "name" (trimSuffix ".upbound.io" . | replace "." "-") -}}
  {{- $_ := set $controller "for" (dict "apiVersion" (print . "/v1beta1") "resource" "workspaces") -}}
  {{- $controllers = append $controllers $controller -}}
{{- end -}}
{{- toJson $controllers -}}
{{- end }}

{{/* The schema of a reference to a key. Takes whether it is made from a namespace. */}}
{{- define "shardfleet.crossplaneKeyRef" -}}
description: One key of the object.
type: object
required: [name, key{{ if not . }}, namespace{{ end }}]
properties:
  name: {description: The object's name., type: string}
  key: {description: The key in its data., type: string}
  namespace: {description: {{ . | ternary "Only that of whatever refers to it." "Its namespace." }}, type: string}
{{- end }}

{{/* A CRD, up to the properties of its version. Takes (list GROUP KIND IS-NAMESPACED CATEGORY). */}}
{{- define "shardfleet.crossplaneCRD" -}}
{{- $kind := index . 1 }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ lower $kind }}s.{{ first . }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: {{ first . }}
  scope: {{ index . 2 | ternary "Namespaced" "Cluster" }}
  names:
    kind: {{ $kind }}
    plural: {{ lower $kind }}s
    categories: [crossplane, {{ last . }}, {{ hasPrefix "tf." (first .) | ternary "terraform" "opentofu" }}]
  versions:
  - name: v1beta1
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
